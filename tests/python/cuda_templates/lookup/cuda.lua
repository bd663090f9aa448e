local PLANTED = {
  none = {},
  wrong = {"half", "past_the_end", "before_the_start", "reads_past_the_end",
           "writes_x", "scratch", "traps", "hangs", "big_block"},
  selective = {"wrong_when_ragged"},
  spill = {"spills"},
}

return function(p, target)
  local function schedule(name, is_selective)
    return {name = name, template = "lookup/rows.cu", launcher = "lookup/launch.c", is_selective = is_selective,
            starts = function() return {{}} end}
  end
  local schedules = {packer = {template = "lookup/pack.cu", launcher = "lookup/pack_launch.c"}}
  for _, name in ipairs(PLANTED[p.planted]) do table.insert(schedules, schedule(name, p.planted == "selective")) end
  if target.is_hopper and p.planted == "none" then table.insert(schedules, schedule("tma", true)) end
  table.insert(schedules, schedule("plain"))
  return schedules
end
