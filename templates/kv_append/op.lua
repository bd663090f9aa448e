local declare = require "ks.declare"
local tables = require "ks.tables"
local terms = require "lib.attention.terms"
local key, argument = declare.key, declare.argument

local function ignored(each) return tables.merge(each, {ignored = true}) end

return {
  summary = "Writes tokens' keys and values into a paged cache.",
  usage = {
    "k[tokens,kv_heads,head_dim], v[tokens,kv_heads,v_dim], slots[tokens], k_cache![pages,page,kv_heads,head_dim],",
    "v_cache![pages,page,kv_heads,v_dim], k_scale?[kv_heads], v_scale?[kv_heads]",
    "a slot is a page's index * page + an offset, and -1 skips its token; a code is k / k_scale, rounded and saturated",
  },

  keys = tables.concat({key.rows("tokens", "tokens", {64, 64})}, terms.head_keys, terms.cache_keys, {
    key.flag("latent", "the values are a part of the keys, so v, v_cache and v_scale are left out"),
    key.room("pages", "in the cache", function(size, _, p) return size.tokens // p.page + 2 end),
  }, tables.map(terms.softmax_keys, ignored)),

  validate = function(p) terms.validate(tables.merge({heads = p.kv_heads}, p)) end,

  arguments = function(p)
    local slots = {pattern = "distinct", low = -1, high = {"pages", times = p.page}}
    return {
      argument.input("k", p.dtype, {"tokens", p.kv_heads, p.head_dim, rows = true}),
      not p.latent and argument.input("v", p.dtype, {"tokens", p.kv_heads, p.v_dim, rows = true}),
      argument.input("slots", terms.INDEX, {"tokens"}, {fill = slots}),
      terms.cache(p, "in_place", "k"),
      not p.latent and terms.cache(p, "in_place", "v"),
      terms.cache_scale(p, "k"),
      not p.latent and terms.cache_scale(p, "v"),
    }
  end,

  cost = function(p, size)
    local elements = 1.0 * size.tokens * p.kv_heads * (p.head_dim + (p.latent and 0 or p.v_dim))
    return {flops = elements, bytes = elements * (terms.bytes(p.dtype) + terms.bytes(p.kv_dtype))}
  end,

  cases = {
    "kv_heads=8 head_dim=64 tokens=300..300",
    "kv_heads=3 head_dim=46 v_dim=21 dtype=f16 kv_dtype=int8 page=5",
    "kv_heads=1 head_dim=77 dtype=f32 kv_dtype=fp8 latent=1 page=1",
  },
}
