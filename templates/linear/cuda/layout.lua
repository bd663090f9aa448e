-- How a problem's weights lie in a GPU's memory, and which instructions multiply them. packed.cuh has the picture.
local formats = require "linear.formats"
local tables = require "ks.tables"

local OPERAND_BITS = {f32 = 32, bf16 = 16, f16 = 16, s8 = 8, e4m3 = 8}
local LONGEST_INTEGER_SUM = 1 << 16

local function gcd(a, b) return b == 0 and a or gcd(b, a % b) end

return function(p)
  local format, k = formats.of(p), math.tointeger(p.k) or math.huge
  local group = format.group >= k and formats.WHOLE_ROW or format.group
  local operand = p.quant == "none" and p.dtype or p.weights == "fp8" and "e4m3" or "s8"
  -- A tensor core's step cannot change scale half way.
  if group % (256 // OPERAND_BITS[operand]) ~= 0 then operand = "f32" end

  local operand_bits = OPERAND_BITS[operand]
  local bits, depth = math.min(format.bits, operand_bits), 1024 // operand_bits
  local is_grouped = group < formats.WHOLE_ROW or p.zeros
  local is_ragged = group % 8 ~= 0
  local spans = is_grouped and not is_ragged and depth // gcd(group, depth) or 0
  local run = p.quant == "none" and 2048 or p.quant == "group" and group or formats.WHOLE_ROW
  local team = 1
  while team < 32 and 8 * team < run do team = 2 * team end
  return tables.merge(format, {
    group = group,
    operand = operand,
    operand_bits = operand_bits,
    bits = bits,
    depth = depth,
    -- Of codes, for a lane and a chunk.
    words = 16 * bits // operand_bits,
    is_interleaved = p.weights ~= "fp8" and not (p.weights == "mxfp4" and operand == "s8"),
    is_grouped = is_grouped,
    is_ragged = is_ragged,
    spans = spans,
    scale_type = format.scale_types[1],
    scaling_bytes = format.is_scaled and 2 * formats.BYTES[format.scale_types[1]] * (p.zeros and 2 or 1) or 0,
    -- The floats that a row of quantised x has for each span: its scale, and its sum.
    notes = operand_bits == 8 and is_grouped and (p.zeros and 2 or 1) or 0,
    has_token_scales = operand_bits == 8 and not is_grouped,
    is_promoted = operand == "e4m3" or operand == "s8" and (is_grouped or k > LONGEST_INTEGER_SUM),
    -- Where x is prepared: the columns that one team of threads has, and its size.
    run = run,
    team = run > 1024 and 256 or team,
    is_prepared = p.quant ~= "none" or p.reordered or operand ~= p.dtype,
  })
end
