return function(p)
  return {
    values = {format = require("linear.formats").of(p)},
    {name = "rows", template = "quantize/rows.c", starts = function() return {{}} end},
  }
end
