local layout_of = require "linear.cuda.layout"
local skinny_of = require "linear.cuda.skinny"
local tables = require "ks.tables"
local tiles = require "linear.cuda.tiles"

local UNITS = {f32 = "f32", bf16 = "bf16", f16 = "bf16", s8 = "int8", e4m3 = "fp8"}

return function(p, target)
  local layout = layout_of(p)
  local product = {
    operand = layout.operand,
    depth = layout.depth,
    a_bytes = function(rows) return rows * (8 * layout.words + layout.spans * layout.scaling_bytes // 2) end,
    b_bytes = function(rows) return 128 * rows + (4 * rows * layout.spans * layout.notes + 1023) // 1024 * 1024 end,
    extent = function(size) return 1, (layout.rows * size.n + 15) // 16 * 16, size.m, size.k end,
    is_promoted = layout.is_promoted,
    is_converted = layout.bits < layout.operand_bits,
    extra_registers = math.min(layout.words, 4)
      + (layout.is_ragged and 12 or layout.spans) * ((layout.scaling_bytes + 3) // 4),
    finishing_registers = 60 + ((p.residual or p.act ~= "none" or layout.has_token_scales) and 20 or 0)
      + (p.residual and p.out_dtype == "f32" and 28 or 0),
    notes = layout.notes,
    spans = layout.spans,
    may_scale_sums = layout.spans > 0 and not layout.is_promoted and not p.invariant,
    may_split = not p.invariant,
    may_stage = p.out_dtype ~= "f32",
  }
  local skinny, tile = skinny_of(p, product, layout, target), tiles.mma(product, target)
  local wgmma = target.is_hopper and layout.operand ~= "f32" and tiles.wgmma(product, target)
  local schedules = {skinny, tile}
  if p.invariant then
    schedules = {wgmma or tile} -- without a split, all of one schedule's variants sum in the same order
  elseif wgmma then
    -- The first start is the default. With 16 rows and 4-bit weights, skinny's blocks read more of x than of w.
    local function skinny_if(leads)
      local function starts(size) return (size.m <= 8 or layout.bits > 4) == leads and skinny.starts(size) or {} end
      return tables.merge(skinny, {starts = starts})
    end
    schedules = {skinny_if(true), wgmma, skinny_if(false), tile}
  end
  return tables.merge(tiles.with_files("linear", schedules), {
    packer = {template = "linear/cuda/pack.cu", launcher = "linear/cuda/pack.c"},
    values = {layout = layout},
    unit = UNITS[layout.operand],
  })
end
