local layout_of = require "linear.layout"
local tables = require "ks.tables"
local tile = require "linear.tile"

local BANDS = {1, 2, 4, 8, 16, 32, 64, 128}
local DEPTHS = {32, 64, 128, 256, 512, 1024, 2048, 4096, 8192}
local STRIPS = {1, 2, 4, 8, 16, 32}

local function at_least(options, wanted)
  for _, option in ipairs(options) do
    if option >= wanted then return option end
  end
  return options[#options]
end

return function(p, target)
  local layout = layout_of(p, target)
  local is_integer = layout.engine == "integer"

  local function fits(rows, vectors, staged) return tile.registers(layout, target, rows, vectors, staged) <= target.registers end

  -- Values past the size of the problem would only repeat another variant.
  local function allows(v, size)
    return fits(v.rows, v.vectors, v.staged)
      and v.rows <= size.m
      and v.band <= at_least(BANDS, size.m / v.rows)
      and v.depth <= at_least(DEPTHS, math.max(size.k, layout.span))
      and v.depth >= at_least(DEPTHS, layout.span)
  end

  local function start(size, vectors, staged)
    local rows = math.min(size.m, 8)
    while rows > 1 and not fits(rows, vectors, staged) do rows = rows - 1 end
    local tiles = math.ceil(size.m / rows)
    rows = math.ceil(size.m / tiles)
    -- One tile streams the weights a little ahead of itself; several share a block that fills half the first cache.
    local bits = staged and (is_integer and 8 or 32) or layout.bits
    local depth = (tiles == 1 and 4096 or 16384) / (vectors * target.lanes * bits / 8)
    return {
      rows = rows,
      vectors = vectors,
      staged = staged,
      prefetch = true,
      band = at_least(BANDS, math.min(tiles, 96 / rows)),
      depth = at_least(DEPTHS, math.max(math.min(depth * 0.75, size.k), layout.span)),
      strips = tiles == 1 and 1 or 8,
    }
  end

  local function starts(size)
    local staged = layout.can_stage and size.m > (is_integer and 16 or 8)
    local widths = size.m <= 2 and {4, 2} or target.registers > 16 and {4, 3, 2} or {2, 3}
    local list = tables.map(widths, function(vectors) return start(size, vectors, staged) end)
    if layout.can_stage and size.m > 4 then list[#list + 1] = start(size, widths[1], not staged) end
    return list
  end

  return {
    packer = "linear/pack.c",
    values = {layout = layout},
    unit = layout.unit,
    {
      name = "tiled",
      template = "linear/tiled.c",
      parameters = {
        rows = tables.range(1, 8),
        vectors = {1, 2, 3, 4, 6, 8},
        staged = layout.can_stage and {false, true} or {false},
        prefetch = {false, true},
      },
      knobs = {band = BANDS, depth = DEPTHS, strips = STRIPS},
      allows = allows,
      starts = starts,
    },
  }
end
