return function(p)
  return {
    values = {format = require("linear.formats").of(p)},
    {
      name = "groups",
      template = "quantize/groups.cu",
      launcher = "quantize/launch.c",
      starts = function() return {{}} end,
    },
  }
end
