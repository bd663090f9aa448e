local declare = require "ks.declare"
local formats = require "linear.formats"
local key, argument = declare.key, declare.argument

local FORMATS = {"bf16", "f16", "f32", "int8", "int4", "fp8", "mxfp4"}

return {
  summary = "A linear layer, with its weights in any format and its epilogue fused.",
  usage = {
    "x[m,k], w°[n,k], scales°?[n,groups], zeros°?[n,groups], bias°?[n], order°?[k], residual?[m,n] -> y[m,n]",
    "y = act(x * w^T + bias) + residual, where a quantised weight is (code - zero) * scale",
    "int8 codes are i8; int4 and mxfp4 codes are u8[n,ceil(k/2)], even k in the low nibble; bias is f32",
  },

  keys = {
    key.rows("m", "rows of x and y"),
    key.size("n", "columns of y"),
    key.size("k", "columns of x"),
    key.dtype("of x"),
    key.choice("weights", "the format of w", FORMATS, {follows = "dtype"}),
    key.whole("group", "k for each scale; 0 is the whole row; the last group may be short", 0),
    key.choice("scale_dtype", "of scales and zeros; mxfp4's scales are e8m0", {"f32", "f16", "bf16"}),
    key.flag("zeros", "each group has its own zero, in place of 0 for int8 and 8 for int4"),
    key.choice("quant", "quantise x to int8 (e4m3 for fp8), by row or by weight group", {"none", "token", "group"}),
    key.flag("bias", "add a bias"),
    key.flag("residual", "add a residual, of y's type, which may be y itself"),
    key.choice("act", "the activation", {"none", "relu", "silu", "gelu", "gelu_tanh"}),
    key.flag("gated", "w, scales, zeros and bias have 2n rows, gate then up, and y = act(gate) * up"),
    key.choice("out_dtype", "of y", {"bf16", "f16", "f32"}, {follows = "dtype"}),
    key.flag("reordered", "column i of w multiplies column order[i] of x, as in GPTQ's desc_act"),
    key.flag("invariant", "a row's bits do not depend on the batch, the threads or the variant"),
  },

  validate = function(p)
    formats.validate(p)
    if p.quant ~= "none" and not formats.of(p).is_scaled then
      refuse("quant=%s needs quantised weights, not weights=%s", p.quant, p.weights)
    end
  end,

  arguments = function(p)
    local w, scales, zeros = formats.arguments(p, "bindable", "w")
    return {
      argument.input("x", p.dtype, {"m", "k", rows = true}),
      w,
      scales,
      zeros,
      p.bias and argument.bindable("bias", "f32", {{"n", times = formats.of(p).rows}}),
      p.reordered and argument.bindable("order", {"i32", "i64"}, {"k"}, {below = "k"}),
      p.residual and argument.input("residual", p.out_dtype, {"m", "n", rows = true}),
      argument.output("y", p.out_dtype, {"m", "n", rows = true}, {may_be = {"residual"}}),
    }
  end,

  -- A plain product of small whole numbers must come out exact.
  exact = function(p) return p.quant == "none" and p.act == "none" and not p.gated end,

  cost = function(p, size)
    local activations = size.k * formats.BYTES[p.dtype] + size.n * formats.BYTES[p.out_dtype] * (p.residual and 2 or 1)
    local weights = formats.bytes(p, size)
    return {
      flops = 2.0 * formats.of(p).rows * size.m * size.n * size.k,
      bytes = weights + 1.0 * size.m * activations,
      weight_bytes = weights,
    }
  end,

  cases = {
    "n=67 k=131 dtype=f32 bias=1 residual=1 m=4..64",
    "n=130 k=300 act=gelu out_dtype=f32 m=1..4",
    "n=33 k=1 dtype=f16 act=relu m=7",
    "n=41 k=97 dtype=f32 weights=bf16 gated=1 act=silu bias=1 m=19",
    "dtype=f32 weights=f16 m=13 n=50..50 k=1100..1100",
    "n=100 k=1090 weights=int4 group=32 quant=group scale_dtype=f16 m=4..64",
    "n=35 k=333 dtype=f16 weights=int4 group=128 zeros=1 scale_dtype=f16 m=1..4",
    "n=24 k=96 dtype=f16 weights=int4 group=32 scale_dtype=f16 reordered=1 m=6",
    "n=17 k=75 dtype=f32 weights=int4 group=7 zeros=1 quant=token gated=1 act=gelu_tanh m=21",
    "n=20 dtype=f32 weights=int4 group=48 quant=group m=3 k=101..101",
    "n=9 k=33001 dtype=f32 weights=int4 quant=token m=2",
    "n=70 k=515 dtype=f32 weights=int8 quant=token bias=1 m=23",
    "n=29 k=200 weights=int8 group=32 zeros=1 quant=group scale_dtype=bf16 residual=1 m=5",
    "n=48 k=260 dtype=f32 weights=int8 group=100 m=18",
    "n=37 k=270 dtype=f32 weights=fp8 group=128 m=1..4",
    "n=21 k=150 weights=fp8 group=64 quant=group out_dtype=f32 m=17",
    "n=45 k=170 dtype=f32 weights=mxfp4 bias=1 m=14",
    "n=40 k=200 weights=int4 group=64 zeros=1 gated=1 act=silu m=37",
    "n=50 k=100 invariant=1 m=1..1",
    "n=26 k=161 weights=mxfp4 quant=group m=11",
  },
}
