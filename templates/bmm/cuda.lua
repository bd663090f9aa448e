local tables = require "ks.tables"
local tiles = require "linear.cuda.tiles"

return function(p, target)
  local depth = p.dtype == "f32" and 32 or 64
  local function bytes(rows) return 128 * rows end
  local product = {
    operand = p.dtype,
    depth = depth,
    a_bytes = bytes,
    b_bytes = bytes,
    extent = function(size) return size.batch, size.m, size.n, size.k end,
    extra_registers = 4,
    finishing_registers = p.beta == 0 and 60 or 88,
    spans = 0,
    notes = 0,
    widths = {16, 32, 64},
    least_a_rows = p.ta and depth,
    least_b_rows = p.tb and 16 or depth,
  }
  local schedules = {tiles.mma(product, target)}
  if target.is_hopper and p.dtype ~= "f32" then
    table.insert(schedules, 1, tables.merge(tiles.wgmma(product, target), {is_selective = true}))
  end
  return tables.merge(tiles.with_files("bmm", schedules), {unit = p.dtype == "f32" and "f32" or "bf16"})
end
