-- Problems that reach what op.lua's cases are too small for: several tiles for each block, rings that wrap, split sums,
-- clusters, and y through TMA.
return {
  "n=520 k=1160 m=300..300 bias=1",
  "n=264 k=328 dtype=f16 gated=1 act=silu residual=1 m=200..200",
  "n=301 k=203 weights=f32 act=gelu m=150..150",
  "n=128 k=4096 weights=int4 group=128 m=4..64",
  "n=64..64 k=2100..2100 dtype=f16 weights=int4 group=16 zeros=1 residual=1 m=16..16",
  "n=200 k=640 weights=int4 group=96 zeros=1 scale_dtype=bf16 reordered=1 m=130..130",
  "n=136 k=520 dtype=f16 weights=int8 group=64 out_dtype=f32 m=140..140",
  "n=72 k=1000 weights=int8 zeros=1 m=9..9",
  "n=96 k=2200 weights=int8 quant=token gated=1 act=gelu_tanh bias=1 m=40..40",
  "n=264 k=700 weights=int4 group=64 zeros=1 quant=group m=133..133",
  "n=264 k=1300 weights=fp8 quant=token m=140..140",
  "n=100 k=900 weights=fp8 group=128 m=16..16",
  "n=136 k=480 dtype=f16 weights=mxfp4 invariant=1 m=70..70",
  "n=140 k=330 dtype=f32 m=130..130",
}
