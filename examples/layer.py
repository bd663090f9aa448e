"""Quantises a weight matrix to int4, tunes its layer, and times it beside NumPy: python examples/layer.py"""

import timeit

import kernsmith as ks
import numpy as np

KEYS = "n=2048 k=2048 dtype=f32 weights=int4 group=32 scale_dtype=f16 quant=group"

rng = np.random.default_rng(0)
w = rng.standard_normal((2048, 2048), dtype=np.float32)
x = rng.standard_normal((16, 2048), dtype=np.float32)

ks.tune(f"linear {KEYS} m=16..16", budget=2)  # once for this machine; without it, the default variant runs
codes, scales = ks.plan(f"quantize {KEYS}")(w=w)
layer = ks.plan(f"linear {KEYS}").bind(w=codes, scales=scales)

y, exact = layer(x=x), x @ w.T
print(layer)
print(f"error of int4 against f32: {np.linalg.norm(y - exact) / np.linalg.norm(exact):.1%}")
for name, call in {"kernsmith": lambda: layer(x=x), "NumPy": lambda: x @ w.T}.items():
    print(f"{name}: {min(timeit.repeat(call, number=1, repeat=20)) * 1e6:.0f} us")
