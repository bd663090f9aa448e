local key = require("ks.declare").key
local tables = require "ks.tables"
local terms = require "lib.attention.terms"

-- Enough that no sequence of a sample has more queries than a fixed context has room for.
local function sample_seqs(size, is_awkward)
  if not size.context or size.context >= size.tokens then return is_awkward and 4 or 1 end
  return is_awkward and 2 * size.tokens or (size.tokens - 1) // size.context + 1
end

local function sample_context(size, is_awkward) return size.tokens + (is_awkward and 150 or 0) end

return {
  summary = "Causal attention of each sequence's last tokens, over a paged cache that holds them already.",
  usage = {
    "q[tokens,heads,head_dim], k_cache[pages,page,kv_heads,head_dim], v_cache[pages,page,kv_heads,v_dim],",
    "table[seqs,context/page], kv_lens[seqs], k_scale?[kv_heads], v_scale?[kv_heads], rows?[seqs], q_starts[seqs+1],",
    "sinks?[heads] -> out[tokens,heads,v_dim]",
    terms.FORMULA .. "; sequence i has the queries from q_starts[i] to before q_starts[i+1]",
  },

  keys = tables.concat({
    key.rows("tokens", "queries, of all sequences together", {256, 256}),
    key.room("seqs", "sequences", sample_seqs),
    key.room("context", "the tokens that a row of the table has room for", sample_context),
  }, terms.head_keys, terms.softmax_keys, terms.cache_keys, terms.table_keys),

  validate = terms.validate,
  arguments = function(p) return terms.paged_arguments(p, "tokens", "tokens", true) end,
  cost = function(p, size) return terms.cost(p, size.seqs, size.tokens / size.seqs, size.context, true) end,

  cases = {
    "heads=10 kv_heads=2 head_dim=80 sinks=1 rows=1 tokens=70..70 context=600..600",
    "heads=2 head_dim=46 v_dim=21 dtype=f16 kv_dtype=int8 page=5 window=50 softcap=3 tokens=200..200",
  },
}
