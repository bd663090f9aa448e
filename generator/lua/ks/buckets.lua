-- Divides the open sizes into buckets. A bucket is named by its top, such as "m=16", and is tuned there.
local tables = require "ks.tables"

local buckets = {}

-- The same tops for every range, so that tuning another range extends a record.
local LADDER = {1, 4, 16, 64, 512, 4096, 32768, 262144, 2097152}

local function tops(low, high)
  local found = tables.map(LADDER, function(top) return top >= low and top * 3 <= high * 2 and top or nil end)
  return tables.concat(found, {high})
end

-- The buckets that cover the problem's ranges, or with `usual` those that the operator expects.
function buckets.covering(problem, usual)
  local names = {""}
  for _, size in ipairs(problem.sizes) do
    if not size.fixed and not size.in_sample then
      local range, longer = not usual and size.range or size.usual, {}
      for _, name in ipairs(names) do
        for _, top in ipairs(tops(range[1], range[2])) do
          longer[#longer + 1] = ("%s%s%s=%d"):format(name, name == "" and "" or " ", size.name, top)
        end
      end
      names = longer
    end
  end
  return names
end

-- Sets the open sizes that have no buckets from the others.
local function with_room(problem, values, is_awkward)
  for _, size in ipairs(problem.sizes) do
    if size.in_sample and not size.fixed then
      local asked = not is_awkward and size.range and size.range[2] or 1
      values[size.name] = math.max(asked, size.in_sample(values, is_awkward, problem.p))
    end
  end
  return values
end

-- Every size by name, fixed ones too.
function buckets.sizes(problem, at)
  local values = {}
  for _, size in ipairs(problem.sizes) do
    local named = tonumber((" " .. at):match(" " .. size.name .. "=(%d+)"))
    values[size.name] = size.fixed or named or size.usual and size.usual[2]
  end
  return with_room(problem, values)
end

-- Sizes at which a kernel that only suits the bucket's top goes wrong: a ragged one, and the least or one above.
function buckets.awkward(problem, at)
  local top, ragged, extreme, any_open = buckets.sizes(problem, at), {}, {}, false
  for _, size in ipairs(problem.sizes) do
    local value = top[size.name]
    ragged[size.name] = size.fixed or size.usual and math.min(value * 5 // 8 | 1, 37) + (value == 1 and 2 or 0)
    extreme[size.name] = size.fixed or size.usual and (value == 1 and 2 or 1)
    any_open = any_open or not size.fixed
  end
  return {with_room(problem, ragged, true), any_open and with_room(problem, extreme, true) or nil}
end

-- For a kernel that declines those: the ragged size again, and the next that is a multiple of 16.
function buckets.aligned(problem, at)
  local ragged, rounded, any_open = buckets.awkward(problem, at)[1], {}, false
  for _, size in ipairs(problem.sizes) do
    rounded[size.name] = size.fixed or size.usual and (ragged[size.name] + 15) // 16 * 16
    any_open = any_open or not size.fixed
  end
  return {ragged, any_open and with_room(problem, rounded, true) or nil}
end

-- Sorts {at = ...} entries into the order in which a module tries them.
function buckets.sort(problem, entries)
  table.sort(entries, function(a, b)
    local of_a, of_b = buckets.sizes(problem, a.at), buckets.sizes(problem, b.at)
    for _, size in ipairs(problem.sizes) do
      if size.usual and of_a[size.name] ~= of_b[size.name] then return of_a[size.name] < of_b[size.name] end
    end
    return false
  end)
  return entries
end

-- The largest sizes that a bucket serves: its top, and anything along an axis where no entry is above it.
function buckets.limits(problem, at, entries)
  local top = buckets.sizes(problem, at)
  return tables.map(problem.sizes, function(size)
    for _, entry in ipairs(entries) do
      if size.usual and buckets.sizes(problem, entry.at)[size.name] > top[size.name] then return top[size.name] end
    end
    return 1 << 30
  end)
end

return buckets
