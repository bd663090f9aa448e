-- An operator that uses every part of the CUDA contract: a packer, zeroed scratch, two kernels, TMA and the error flag.
local declare = require "ks.declare"
local key, argument = declare.key, declare.argument

return {
  summary = "y[i] = x[i] + table[ids[i]]",
  usage = {},
  keys = {
    key.rows("m", "rows", {4, 4}),
    key.size("n", "the length of a row"),
    key.choice("planted", "faulty schedules to add", {"none", "wrong", "selective", "spill"}),
  },
  arguments = function()
    return {
      argument.input("x", "f32", {"m", "n", rows = true}),
      argument.bindable("table", "f32", {4, "n"}),
      argument.input("ids", {"i32", "i64"}, {"m"}, {fill = {0, 3}}),
      argument.output("y", "f32", {"m", "n", rows = true}),
    }
  end,
  cost = function(_, size)
    return {flops = size.m * size.n, bytes = 8 * size.m * size.n, weight_bytes = 16 * size.n}
  end,
  cases = {"n=8 m=4"},
}
