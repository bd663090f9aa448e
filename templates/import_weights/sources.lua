-- The checkpoint formats, and what each leaves open to a problem.
local tables = require "ks.tables"

local FLOATS = {"f16", "bf16", "f32"}
local GPTQ = {family = "words", weights = {"int4", "int8"}, scale_dtype = FLOATS, zeros = {"1", "0"}, has_g_idx = true}

-- Of a key's values, the first is the format's own.
local sources = {
  gptq = tables.merge(GPTQ, {zero_excess = 1}),
  gptq_v2 = GPTQ,
  awq = {family = "words", weights = {"int4"}, scale_dtype = FLOATS, zeros = {"1", "0"}},
  q4_0 = {family = "blocks", weights = {"int4"}, scale_dtype = {"f16"}, zeros = {"0"}, group = 32},
  q8_0 = {family = "blocks", weights = {"int8"}, scale_dtype = {"f16"}, zeros = {"0"}, group = 32},
  fp8_block = {family = "squares", weights = {"fp8"}, scale_dtype = {"f32", "bf16", "f16"}, zeros = {"0"}, group = 128},
}

local function settled(p, name)
  local values = sources[p.format][name]
  if p[name] == "own" then return values[1] end
  if tables.index_of(values, p[name]) then return p[name] end
  refuse("format=%s has %s=%s, not %s", p.format, name, table.concat(values, " or "), p[name])
end

-- The problem's source, with linear's `keys` for the result and linear's facts about them.
return function(p)
  local source = sources[p.format]
  if source.group and p.group > 0 and p.group ~= source.group then
    refuse("group=%d: %s has groups of %d", p.group, p.format, source.group)
  end
  local keys = {
    weights = settled(p, "weights"),
    scale_dtype = settled(p, "scale_dtype"),
    zeros = settled(p, "zeros") == "1",
    group = source.group or p.group,
    gated = p.gated,
  }
  local format = require("linear.formats").of(keys)
  local facts = {keys = keys, bits = format.bits, group = format.group, rows = format.rows}
  return tables.merge({zero_excess = 0}, source, facts)
end
