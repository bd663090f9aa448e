return function(p)
  return {
    {
      name = "rows",
      template = "rmsnorm/rows.c",
      -- Compiled in. The number of sums sets the order of summation, so invariant=1 admits only one.
      parameters = {sums = p.invariant and {4} or {2, 4, 8}},
      -- Read at run time, so trying another value costs no compile.
      knobs = {elements_a_thread = {4096, 8192, 16384, 32768, 65536}},
      starts = function() return {{sums = 4, elements_a_thread = 16384}} end,
    },
  }
end
