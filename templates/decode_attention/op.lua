local key = require("ks.declare").key
local tables = require "ks.tables"
local terms = require "lib.attention.terms"

return {
  summary = "Attention of one query for each sequence, over a paged cache.",
  usage = {
    "q[seqs,heads,head_dim], k_cache[pages,page,kv_heads,head_dim], v_cache[pages,page,kv_heads,v_dim],",
    "table[seqs,context/page], kv_lens[seqs], k_scale?[kv_heads], v_scale?[kv_heads], rows?[seqs], sinks?[heads]",
    "-> out[seqs,heads,v_dim]",
    terms.FORMULA .. "; a sequence of length 0 gives zeros",
  },

  keys = tables.concat({
    key.rows("seqs", "sequences", {1, 1}),
    key.rows("context", "the tokens that a row of the table has room for", {1024, 1024}),
  }, terms.head_keys, terms.softmax_keys, terms.cache_keys, terms.table_keys),

  validate = terms.validate,
  arguments = function(p) return terms.paged_arguments(p, "seqs", 0) end,
  cost = function(p, size) return terms.cost(p, size.seqs, 1, size.context, true) end,

  cases = {
    "heads=14 kv_heads=2 head_dim=80 softcap=3 sinks=1 rows=1 seqs=5 context=700",
    "heads=3 head_dim=46 v_dim=21 dtype=f16 kv_dtype=fp8 page=1 window=90 seqs=2..2 context=300",
    "heads=10 kv_heads=1 head_dim=32 dtype=f32 kv_dtype=int8 page=24 invariant=1 context=200..200",
  },
}
