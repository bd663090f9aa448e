-- Sets up the globals that the generator and the templates see, and returns the entry points.
local read, find = ...

-- A source's text as an editor may have saved it, or nil.
function read_source(name)
  local text = read(name)
  return text and (text:gsub("^\239\187\191", ""):gsub("\r\n", "\n"))
end

find_sources = find

local loaded = {}

-- require "linear.formats" runs linear/formats.lua, once.
function require(name)
  if loaded[name] == nil then
    local file = name:gsub("%.", "/") .. ".lua"
    local text = read_source(file) or error("cannot find " .. file, 2)
    loaded[name] = assert(load(text, "@" .. file, "t"))()
  end
  return loaded[name]
end

-- Sorted, so that the same inputs always emit the same bytes.
function pairs(map)
  local keys, at = {}, 0
  for key in next, map do keys[#keys + 1] = key end
  table.sort(keys, function(a, b)
    if type(a) == type(b) then return a < b end
    return type(a) < type(b)
  end)
  return function()
    at = at + 1
    return keys[at], map[keys[at] or 0]
  end
end

-- Tells the user that their input is wrong, as opposed to a template.
function refuse(format, ...) error({refusal = format:format(...)}) end

dofile, loadfile, print, math.random, math.randomseed = nil, nil, nil, nil, nil
setmetatable(_G, {
  __index = function(_, name) error(("'%s' is not defined"):format(name), 2) end,
  __newindex = function(_, name) error(("'%s' must be declared local"):format(name), 2) end,
})

return require "ks.api"
