return function()
  return {
    {
      name = "tokens",
      template = "route/tokens.c",
      knobs = {logits_a_thread = {512, 2048, 8192}},
      starts = function() return {{logits_a_thread = 2048}} end,
    },
  }
end
