-- Ampere and every later GPU, each built for its own architecture: mma.sync and cp.async.
local tables = require "ks.tables"

return function(has, machine)
  local facts = require("targets.cuda.facts")(has, machine, 80, "")
  return facts and tables.merge(facts, {rank = 10})
end
