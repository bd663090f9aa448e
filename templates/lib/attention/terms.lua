-- The keys and arguments that the attention operators share.
local declare = require "ks.declare"
local key, argument = declare.key, declare.argument

local terms = {INDEX = {"i32", "i64"}, FORMULA = "out = softmax(mask(cap(scale * q * k^T))) * v"}

local STORED = {fp8 = "e4m3", int8 = "i8"}
local BYTES = {f32 = 4, bf16 = 2, f16 = 2, fp8 = 1, int8 = 1}
local LARGEST_HEAD, MOST_HEADS = 2048, 1024

-- The element type of k and v as they are stored.
function terms.stored(p) return STORED[p.kv_dtype] or p.kv_dtype or p.dtype end

function terms.is_quantised(p) return STORED[p.kv_dtype] ~= nil end

function terms.scale(p) return ("%.17g"):format(p.scale or p.head_dim ^ -0.5) end

terms.head_keys = {
  key.whole("heads", "query heads"),
  key.whole("kv_heads", "key-value heads, each shared by heads/kv_heads queries", nil, {follows = "heads"}),
  key.whole("head_dim", "the length of a query and of a key"),
  key.whole("v_dim", "the length of a value", nil, {follows = "head_dim"}),
  key.dtype("of the queries, keys, values and result"),
}

terms.softmax_keys = {
  key.real("scale", "multiplies the scores; head_dim^-1/2 if it is left out"),
  key.real("softcap", "cap(s) = softcap * tanh(s / softcap); 0 is no cap", 0),
  key.whole("window", "the keys that a query sees, itself included; 0 is all", 0),
  key.flag("sinks", "each head has one more score, which has no value"),
  key.flag("invariant", "a query's bits depend on nothing but the query, its keys and its values"),
}

terms.cache_keys = {
  key.whole("page", "tokens in a page", 16),
  key.choice("kv_dtype", "of the cache; fp8 and int8 have a scale for each head",
    {"bf16", "f16", "f32", "fp8", "int8"}, {follows = "dtype"}),
}

-- They follow the sizes seqs and context.
terms.table_keys = {
  key.flag("rows", "each sequence names its row of a larger table"),
  key.room("table_rows", "of the table, with rows=1", function(size) return size.seqs + 2 end),
  key.room("pages", "in the cache", function(size, _, p) return size.seqs * ((size.context - 1) // p.page + 1) end),
}

function terms.validate(p)
  local limits = {{"heads", MOST_HEADS}, {"kv_heads", MOST_HEADS}, {"head_dim", LARGEST_HEAD}, {"v_dim", LARGEST_HEAD}}
  for _, limit in ipairs(limits) do
    local name, most = table.unpack(limit)
    if not p[name] then refuse("the key %s must be given", name) end
    if p[name] < 1 or p[name] > most then refuse("%s=%d: %s must be from 1 to %d", name, p[name], name, most) end
  end
  if p.heads % p.kv_heads ~= 0 then refuse("heads=%d is no multiple of kv_heads=%d", p.heads, p.kv_heads) end
  if p.softcap < 0 then refuse("softcap=%g: softcap cannot be negative", p.softcap) end
  if p.page == 0 then refuse("page=0: a page holds at least one token") end
end

-- Samples have large queries, so that their weights are far from even.
function terms.queries(p, shape) return argument.input("q", p.dtype, shape, {fill = {-6, 6}}) end

function terms.sinks(p) return p.sinks and argument.input("sinks", "f32", {p.heads}, {fill = {-2, 6}}) end

-- `which` is "k" or "v".
function terms.cache(p, role, which)
  local shape = {"pages", p.page, p.kv_heads, which == "k" and p.head_dim or p.v_dim}
  local fill = terms.is_quantised(p) and {-128, 127} or nil
  return argument[role](which .. "_cache", terms.stored(p), shape, {fill = fill})
end

function terms.cache_scale(p, which)
  return terms.is_quantised(p) and argument.input(which .. "_scale", "f32", {p.kv_heads}, {fill = {0.002, 0.012}})
end

-- The arguments of an operator that reads the cache, whose queries are `rows` many. No sequence of a sample is
-- shorter than `shortest`.
function terms.paged_arguments(p, rows, shortest, q_starts)
  local table_shape = {p.rows and "table_rows" or "seqs", {"context", over = p.page}}
  local function indices(name, shape, fill) return argument.input(name, terms.INDEX, shape, {fill = fill}) end
  return {
    terms.queries(p, {rows, p.heads, p.head_dim, rows = true}),
    terms.cache(p, "input", "k"),
    terms.cache(p, "input", "v"),
    indices("table", table_shape, {pattern = "distinct", high = "pages"}),
    indices("kv_lens", {"seqs"}, {pattern = "lengths", low = shortest, high = "context"}),
    terms.cache_scale(p, "k"),
    terms.cache_scale(p, "v"),
    p.rows and indices("rows", {"seqs"}, {pattern = "distinct", high = "table_rows"}),
    q_starts and indices("q_starts", {{"seqs", plus = 1}}, {pattern = "starts", high = "tokens"}),
    terms.sinks(p),
    argument.output("out", p.dtype, {rows, p.heads, p.v_dim, rows = true}),
  }
end

function terms.bytes(name) return BYTES[name] end

-- Of `seqs` sequences with so many queries and keys each.
function terms.cost(p, seqs, queries, keys, is_causal)
  local window, width = p.window > 0 and math.min(p.window, keys) or keys, 1.0 * (p.head_dim + p.v_dim)
  -- The query at position i sees min(i + 1, window) keys.
  local function pairs_before(i) return math.min(i, window) * (i - (math.min(i, window) - 1) / 2) end
  local seen = is_causal and pairs_before(keys) - pairs_before(math.max(keys - queries, 0)) or queries * keys
  local cached = math.min(keys, window + queries) * p.kv_heads * BYTES[p.kv_dtype or p.dtype]
  local queried = queries * p.heads * BYTES[p.dtype]
  return {flops = 2 * width * seqs * p.heads * seen, bytes = width * seqs * (cached + queried)}
end

return terms
