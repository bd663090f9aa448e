-- The twin of a target, as a machine with AVX2 and the `more` features would have it. It runs on AVX2 alone.
local tables = require "ks.tables"

local AVX2 = {"x86_64", "avx2", "fma3", "f16c"}

return function(name, more)
  local features = tables.concat(AVX2, more)
  local function would_have(...)
    for _, feature in ipairs {...} do
      if not tables.index_of(features, feature) then return false end
    end
    return true
  end

  return function(has, machine)
    if not has(table.unpack(AVX2)) then return nil end
    local real = require("targets." .. name)(would_have, machine)
    return tables.merge(real, {
      rank = 0,
      header = "twin/header.h",
      real_header = real.header,
      flags = "-O1 -mavx2 -mfma -mf16c -Wno-psabi",
    })
  end
end
