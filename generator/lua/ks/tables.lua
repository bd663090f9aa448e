-- Small helpers for lists and maps.
local tables = {}

function tables.map(list, transform)
  local result = {}
  for i, item in ipairs(list) do result[#result + 1] = transform(item, i) end -- nil drops the item
  return result
end

-- A new map with the entries of all the given ones; later ones win.
function tables.merge(...)
  local result = {}
  for _, map in ipairs {...} do
    for key, value in next, map do result[key] = value end
  end
  return result
end

function tables.concat(...)
  local result = {}
  for _, list in ipairs {...} do table.move(list, 1, #list, #result + 1, result) end
  return result
end

function tables.index_of(list, wanted)
  for i, item in ipairs(list) do
    if item == wanted then return i end
  end
end

function tables.range(first, last, step)
  local result = {}
  for i = first, last, step or 1 do result[#result + 1] = i end
  return result
end

-- value(0) to value(count - 1), as C lists them.
function tables.listed(count, value) return table.concat(tables.map(tables.range(0, count - 1), value), ", ") end

return tables
