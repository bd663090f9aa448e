local FAULTS = {"half", "last", "past", "before", "input", "crash", "hang", "tuned_m", "syntax"}

return function(p)
  local schedules = {}
  for i, fault in ipairs(p.hopeless and {"half", "crash"} or {"slow", "none", table.unpack(FAULTS)}) do
    schedules[i] = {name = fault, template = "planted/rows.c", starts = function() return {{}} end}
  end
  return schedules
end
