local declare = require "ks.declare"
local tables = require "ks.tables"
local key, argument = declare.key, declare.argument

return {
  summary = "Chooses each token's experts, and their gates, from a router's logits.",
  usage = {
    "logits[tokens,experts], bias?[experts] -> gates[tokens,top_k], ids[tokens,top_k]",
    "the top_k best by score + bias, best first, in the top_groups best groups; a gate is the score alone",
    "a group ranks by its best score or, with a bias, by the sum of its two best score + bias; bias and gates are f32",
  },

  keys = {
    key.rows("tokens", "rows of logits"),
    key.size("experts", "columns of logits"),
    key.size("top_k", "experts for each token"),
    key.choice("score", "what turns logits into scores", {"softmax", "sigmoid"}),
    key.whole("groups", "equal runs of experts", 1),
    tables.merge(key.whole("top_groups", "how many of the groups compete", 1), {follows = "groups"}),
    key.flag("bias", "add a bias to the scores, for the choice alone"),
    key.flag("renormalize", "divide a token's gates by their sum"),
    key.dtype("of logits"),
  },

  validate = function(p)
    if not (p.experts and p.top_k) then refuse("route needs fixed experts and top_k, such as experts=64 top_k=8") end
    if p.groups == 0 or p.experts % p.groups ~= 0 then
      refuse("groups=%d does not divide experts=%d", p.groups, p.experts)
    end
    if p.top_groups > p.groups then refuse("top_groups=%d is more than groups=%d", p.top_groups, p.groups) end
    local competing = p.experts // p.groups * p.top_groups
    if p.top_k > competing then refuse("top_k=%d is more than the %d experts that compete", p.top_k, competing) end
  end,

  arguments = function(p)
    return {
      argument.input("logits", p.dtype, {"tokens", "experts", rows = true}, {fill = {-4, 4}}),
      p.bias and argument.input("bias", "f32", {"experts"}, {fill = {-0.1, 0.1}}),
      argument.output("gates", "f32", {"tokens", "top_k", rows = true}),
      argument.output("ids", {"i32", "i64"}, {"tokens", "top_k", rows = true}),
    }
  end,

  cost = function(p, size)
    local bytes = p.experts * (p.dtype == "f32" and 4 or 2) + p.top_k * 8
    return {flops = 1.0 * size.tokens * p.experts * (16 + p.top_k), bytes = 1.0 * size.tokens * bytes}
  end,

  cases = {
    "experts=128 top_k=8 renormalize=1 tokens=64..64",
    "experts=60 top_k=7 score=sigmoid groups=6 top_groups=2 bias=1 dtype=f32 tokens=150",
    "experts=9 top_k=6 groups=3 top_groups=2 dtype=f16 tokens=11",
  },
}
