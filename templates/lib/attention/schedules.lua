-- The CPU schedule of the operators that attend. docs/attention.md describes it.
local tables = require "ks.tables"
local terms = require "lib.attention.terms"
local tile = require "lib.tile"

local FEW_ROWS = 12 -- with more queries than this for a key, staging the key pays

-- The tiles that cover the query heads of one key-value head: {height, vectors, count}.
local function direct_tiles(p, target)
  local sums = target.registers == 32 and 24 or target.has_fma and 12 or 8
  return tables.map(tile.split(p.heads // p.kv_heads, math.min(sums // 2, 6)), function(piece)
    local vectors = piece.length * 8 <= sums and 8 or piece.length * 4 <= sums and 4 or 2
    return {height = piece.length, vectors = vectors, count = piece.count}
  end)
end

-- operator.source is the header that finds sequences in the arguments.
return function(operator)
  return function(p, target)
    -- The two kinds of tile sum in different orders, and so do blocks of different lengths.
    local has_direct, has_staged = not p.invariant, operator.has_prompts or p.invariant
    local usual = {
      vectors = target.registers == 32 and 4 or 2,
      height = target.has_fma and 6 or 4,
      keys = p.invariant and 64 or 128,
      direct_keys = 32,
      rows = 192,
      tasks_a_thread = 4,
    }
    local schedule = {
      name = "online",
      template = "lib/attention/online.c",
      values = tables.merge(operator, {
        has_staged = has_staged,
        in_pairs = target.has_bf16_dot and p.dtype == "bf16" and terms.stored(p) == "bf16" and not p.invariant or false,
        direct = has_direct and direct_tiles(p, target) or {},
        few_tokens = has_direct and (has_staged and math.max(FEW_ROWS * p.kv_heads // p.heads, 1) or 1) or 0,
      }),
      parameters = has_staged and {height = {4, 5, 6, 8, 12}, vectors = {2, 4}, keys = {64, 128, 256}} or {},
      knobs = {tasks_a_thread = {1, 2, 4, 8}, rows = has_staged and {48, 96, 192, 384} or nil},
      allows = function(v)
        return not has_staged or (v.keys == 64 or not p.invariant)
          and tile.registers(v.height, v.vectors) + (target.has_fma and 0 or 1) <= target.registers
      end,
      starts = function() return {usual} end,
    }
    schedule.parameters.direct_keys = has_staged and {32} or {16, 32, 64}
    return {schedule, unit = schedule.values.in_pairs and has_staged and "bf16" or nil}
  end
end
