return function()
  return {
    {
      name = "tokens",
      template = "rope/tokens.c",
      knobs = {values_a_thread = {4096, 16384, 65536}},
      starts = function() return {{values_a_thread = 16384}} end,
    },
  }
end
