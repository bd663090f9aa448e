return function(p, target)
  local kernels = require("linear.schedules")(p, target, "linear/tiled.c")
  kernels.packer = "linear/pack.c"
  return kernels
end
