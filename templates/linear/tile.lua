-- What the tile templates share.
local tile = {}

-- Every (row, vector) of a tile, and whether each is met for the first time. The longer side is the outer loop,
-- so that only the shorter side's operands need to stay in registers.
function tile.cells(height, vectors)
  local at = -1
  return function()
    at = at + 1
    if at == height * vectors then return nil end
    local r, v = at // vectors, at % vectors
    if height < vectors then r, v = at % height, at // height end
    return r, v, v == 0, r == 0
  end
end

-- The vector registers that a tile's inner loop needs.
function tile.registers(layout, target, rows, vectors, staged)
  local spare = (layout.pair_steps or not target.has_fma) and 1 or 0
  if layout.engine == "integer" and not layout.pair_steps and target.dot.has_pairs then spare = 2 end
  if layout.bits == 4 and not staged then spare = spare + 1 end
  return rows * vectors + math.min(rows, vectors) + 1 + spare
end

return tile
