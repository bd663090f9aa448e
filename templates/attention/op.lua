local declare = require "ks.declare"
local tables = require "ks.tables"
local terms = require "lib.attention.terms"
local key, argument = declare.key, declare.argument

return {
  summary = "Attention over dense keys and values, in any layout that strides describe.",
  usage = {
    "q[batch,heads,q_len,head_dim], k[batch,kv_heads,kv_len,head_dim], v[batch,kv_heads,kv_len,v_dim],",
    "mask?[batch,heads,q_len,kv_len], bias?[batch,heads,q_len,kv_len], sinks?[heads]",
    "-> out[batch,heads,q_len,v_dim], lse[batch,heads,q_len]",
    "out = softmax(mask(cap(scale * q * k^T) + bias)) * v; lse is the log of the softmax's denominator",
    "a stride of 0 broadcasts; a query that sees no key gives zeros",
  },

  keys = tables.concat({
    key.rows("batch", "sequences", {1, 1}),
    key.rows("q_len", "queries of a sequence", {256, 256}),
    key.rows("kv_len", "keys of a sequence", {256, 256}),
  }, terms.head_keys, terms.softmax_keys, {
    key.flag("causal", "the last query is at the last key, and none sees a later key"),
    key.flag("mask", "a query sees only the keys where mask is true"),
    key.flag("bias", "add bias, in dtype or f32, to the scores"),
  }),

  validate = function(p)
    terms.validate(p)
    if p.window > 0 and not p.causal then refuse("window=%d needs causal=1", p.window) end
  end,

  arguments = function(p)
    local scores = {"batch", p.heads, "q_len", "kv_len"}
    return {
      terms.queries(p, {"batch", p.heads, "q_len", p.head_dim}),
      argument.input("k", p.dtype, {"batch", p.kv_heads, "kv_len", p.head_dim}),
      argument.input("v", p.dtype, {"batch", p.kv_heads, "kv_len", p.v_dim}),
      p.mask and argument.input("mask", {"bool", "u8"}, scores),
      p.bias and argument.input("bias", {p.dtype, p.dtype ~= "f32" and "f32" or nil}, scores),
      terms.sinks(p),
      argument.output("out", p.dtype, {"batch", p.heads, "q_len", p.v_dim}),
      argument.output("lse", "f32", {"batch", p.heads, "q_len"}),
    }
  end,

  cost = function(p, size) return terms.cost(p, size.batch, size.q_len, size.kv_len, p.causal) end,

  cases = {
    "heads=4 kv_heads=2 head_dim=47 v_dim=64 causal=1 softcap=3 sinks=1 q_len=150..150 kv_len=140..140",
    "heads=3 head_dim=24 dtype=f32 mask=1 bias=1 scale=0.3 q_len=20..20 kv_len=401",
  },
}
