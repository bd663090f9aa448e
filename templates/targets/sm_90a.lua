-- Hopper: wgmma, TMA and clusters.
local tables = require "ks.tables"

return function(has, machine)
  local facts = require("targets.cuda.facts")(has, machine, 90, "a")
  if not facts or facts.arch ~= 90 then return nil end
  table.insert(facts.headers, "targets/cuda/sm_90a.cuh")
  return tables.merge(facts, {rank = 20, is_hopper = true})
end
