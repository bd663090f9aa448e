-- The weight formats, as users hand them over. linear and quantize both speak of them.
local argument = require("ks.declare").argument
local tables = require "ks.tables"

local formats = {
  f32 = {bits = 32, types = {"f32"}},
  bf16 = {bits = 16, types = {"bf16"}},
  f16 = {bits = 16, types = {"f16"}},
  int8 = {bits = 8, types = {"i8"}, is_scaled = true, zero = 0, zeros = {-4, 4}},
  int4 = {bits = 4, types = {"u8"}, is_scaled = true, zero = 8, zeros = {6, 10}},
  fp8 = {bits = 8, types = {"e4m3", "u8"}, is_scaled = true, fill = {-448, 448}},
  mxfp4 = {bits = 4, types = {"u8"}, is_scaled = true, group = 32, scale_types = {"e8m0", "u8"}},
}

local WHOLE_ROW = 1 << 30

-- The problem's format, with its `group` (a whole row is longer than any), `scale_types` and `rows` for each output.
local function of(p)
  local format = formats[p.weights]
  return tables.merge(format, {
    group = format.group or p.group > 0 and p.group or WHOLE_ROW,
    scale_types = format.scale_types or {p.scale_dtype},
    rows = p.gated and 2 or 1,
  })
end

local function validate(p)
  local format = formats[p.weights]
  if p.group > 0 and not format.is_scaled then
    refuse("group=%d needs quantised weights, not weights=%s", p.group, p.weights)
  end
  if p.group > 0 and format.group and p.group ~= format.group then
    refuse("group=%d: %s has groups of %d", p.group, p.weights, format.group)
  end
  if p.zeros and not format.zero then refuse("zeros=1 needs weights=int8 or int4, not weights=%s", p.weights) end
end

-- The codes, scales and zeros, as arguments in the given role.
local function arguments(p, role, codes_name)
  local format = of(p)
  local rows, groups = {"n", times = format.rows}, format.group == WHOLE_ROW and 1 or {"k", over = format.group}
  local scale_fill = p.weights == "mxfp4" and {2 ^ -6, 2 ^ -3} or {2 ^ (1 - format.bits), 2 ^ (2 - format.bits)}
  local columns, scale_values = {"k", over = format.bits == 4 and 2 or 1}, {fill = scale_fill, exact = {1, 2}}
  return argument[role](codes_name, format.types, {rows, columns}, {fill = format.fill}),
    format.is_scaled and argument[role]("scales", format.scale_types, {rows, groups}, scale_values),
    p.zeros and argument[role]("zeros", p.scale_dtype, {rows, groups}, {fill = format.zeros, exact = format.zeros})
end

local BYTES = {f32 = 4, bf16 = 2, f16 = 2, e8m0 = 1}

local function bytes(p, size)
  local format = of(p)
  local scales = format.is_scaled and (size.k + format.group - 1) // format.group * (p.zeros and 2 or 1) or 0
  return format.rows * 1.0 * size.n * (size.k * format.bits / 8 + scales * BYTES[format.scale_types[1]])
end

return {of = of, validate = validate, arguments = arguments, bytes = bytes, BYTES = BYTES, WHOLE_ROW = WHOLE_ROW}
