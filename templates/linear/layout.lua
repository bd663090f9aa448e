-- How a problem's weights lie in memory on a CPU target, and which instructions multiply them. layout.h has the picture.
local formats = require "linear.formats"
local tables = require "ks.tables"

-- How many consecutive k of one column share a lane: as many as shifts within the lane can take apart cheaply.
local LANE_DEPTH = {f32 = 1, f16 = 1, fp8 = 1, bf16 = 2, int8 = 4, int4 = 8, mxfp4 = 8}
local LONGEST_SPAN = 32768 -- products of two bytes that an int32 can hold

local function round_up(count, each) return (count + each - 1) // each * each end

local function engine_for(p, target)
  if p.quant ~= "none" and p.weights ~= "fp8" then return "integer" end
  return p.weights == "bf16" and p.dtype == "bf16" and target.has_bf16_dot and "bf16" or "f32"
end

return function(p, target)
  local format, engine = formats.of(p), engine_for(p, target)
  local is_integer = engine == "integer"
  local group_stride = round_up(format.group, format.group > LONGEST_SPAN and LONGEST_SPAN or 8)
  local chunk = is_integer and (group_stride % 32 == 0 and 32 or group_stride % 16 == 0 and 16) or 8

  -- What is added to a code so that the target's dot step can take it, and the largest code that results.
  local offset = is_integer and ({int8 = target.dot.offset, mxfp4 = 12})[p.weights] or 0
  local largest = ({int4 = 15, mxfp4 = 24})[p.weights]
  local in_pairs = is_integer and largest and target.dot.has_pairs
  return tables.merge(getmetatable(format).__index, format, {
    engine = engine,
    unit = not is_integer and engine or largest and "int4" or "int8",
    lane_depth = LANE_DEPTH[p.weights],
    group_stride = group_stride,
    span = is_integer and math.min(group_stride, LONGEST_SPAN) or chunk,
    chunk = chunk,
    offset = offset,
    -- Where small codes can be summed in 16 bits, the steps that it is safe for.
    pair_steps = in_pairs and math.min(chunk // 4, 32767 // (2 * 127 * largest) >= 8 and 8 or 4),
    can_stage = is_integer and format.bits == 4 or engine == "f32" and p.weights ~= "f32",
  })
end
