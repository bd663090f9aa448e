"""The GPU's cases, their data, and how PyTorch computes each. A goal is a peer's time on an H100 over ours."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bench.arrays import Array, to_bf16, to_f32, to_torch
from bench.libraries import torch
from bench.operators.linear import Format, random_weights
from bench.terms import Case, Forms, Job, Lacks, Layers, Step, Workload

GROUP, EPS = 128, 1e-6
FORMATS = {
    "bf16": Format("", "bf16", "bf16", 0.03),
    "bf16-residual": Format("residual=1", "bf16", "bf16", 0.04),
    "bf16-gated": Format("gated=1 act=silu", "bf16", "bf16", 0.3),  # a product of two sums has far outliers
    "fp8": Format("weights=fp8 quant=token", "bf16", "fp8", 0.05),
    "int4": Format(f"weights=int4 group={GROUP} scale_dtype=f16", "bf16", "int4", 0.05, GROUP),
}
LINEAR: list[tuple[str, int, dict[int, float]]] = [
    ("bf16", 4096, {1: 16.5 / 12.3, 16: 16.8 / 12.3, 128: 15.4 / 13.5, 4096: 1}),
    ("bf16-residual", 4096, {4096: 1.1}),
    ("bf16-gated", 4096, {4096: 1.1}),
    ("fp8", 4096, {1: 8.9 / 6.5, 16: 9 / 6.5, 4096: 1}),
    ("int4", 4096, {1: 7 / 4, 16: 22.1 / 4.5, 128: 153 / 11}),
    ("int4", 28672, {1: 35.5 / 22, 16: 140 / 23, 128: 1009 / 55}),
]
CASES = [
    *(
        Case("linear", name, {"n": n, "k": 4096, "m": m}, goal, f"linear {name}")
        for name, n, goals in LINEAR
        for m, goal in goals.items()
    ),
    Case("bmm", "bf16", {"batch": 512, "m": 64, "n": 64, "k": 64}, 8 / 5, "bmm bf16"),
    *(Case("rmsnorm", "bf16", {"n": 4096, "m": m}, 1, "add + rmsnorm") for m in (1, 8192)),
]

# ---- Data


def normal(seed: int, *shape: int) -> Array:
    return to_bf16(np.random.default_rng(seed).standard_normal(shape, np.float32))


def random_e4m3(seed: int, *shape: int) -> tuple[Array, Array]:
    """Codes and their values. Each row reaches 448, so quantising it again loses nothing."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(0x40, 0x7F, shape, np.uint8) | rng.integers(0, 2, shape, np.uint8) << 7
    codes[:, 0] = 0x7E
    sizes = np.ldexp(np.float32(8) + (codes & 7), (codes >> 3 & 15).astype(np.int32) - 10)
    return codes, np.where(codes >> 7, -sizes, sizes)


def linear(case: Case) -> Workload:
    form, (n, k, m) = FORMATS[case.weights], case.sizes.values()
    rows = 2 * n if case.weights == "bf16-gated" else n
    inputs = {"x": normal(1, m, k)}
    if form.weights == "fp8":
        codes, values = random_e4m3(0, n, k)
        weights, values = {"w": codes, "scales": np.full((n, 1), 2**-20, np.float32)}, values * 2**-20
        inputs["x"] = to_bf16(random_e4m3(1, m, k)[1])
    else:
        weights, values = random_weights(form, rows, k)
    y = to_f32(inputs["x"]) @ values.T
    if rows > n:
        y = y[:, :n] / (1 + np.exp(-y[:, :n])) * y[:, n:]
    if case.weights == "bf16-residual":
        inputs["residual"] = normal(2, m, n)
        y += to_f32(inputs["residual"])
    problem = f"linear n={n} k={k} {form.keys}".strip()
    return Workload(
        problem, f"m={m}..{m}", inputs, weights, "y", "bf16", y, form.tolerance, 2 * m * rows * k, form.weights
    )


def bmm(case: Case) -> Workload:
    batch, m, n, k = case.sizes.values()
    a, b = normal(0, batch, m, k), normal(1, batch, k, n)
    c, flops = to_f32(a) @ to_f32(b), 2 * math.prod(case.sizes.values())
    return Workload(
        f"bmm m={m} n={n} k={k}", f"batch={batch}..{batch}", {"a": a, "b": b}, {}, "c", "bf16", c, 0.03, flops, "bf16"
    )


def rmsnorm(case: Case) -> Workload:
    """x is zero, so that the residual is the same for every call."""
    n, m = case.sizes.values()
    inputs = {"x": np.zeros((m, n), np.uint16), "weight": normal(0, n), "residual": normal(1, m, n)}
    s = to_f32(inputs["residual"])
    y = s * to_f32(inputs["weight"]) / np.sqrt(np.square(s).mean(1, keepdims=True) + EPS)
    return Workload(
        f"rmsnorm n={n} residual=1", f"m={m}..{m}", inputs, {}, "y", "bf16", y, 0.15, 4 * m * n, "f32", 8 * m * n
    )


OPERATORS = {"linear": linear, "bmm": bmm, "rmsnorm": rmsnorm}

# ---- PyTorch


def on_gpu(array: Array) -> Any:
    return to_torch(array).cuda()


def product(x: Any, w: Any) -> Any:
    return x @ w.T


def with_residual(x: Any, residual: Any, w: Any) -> Any:
    return residual.addmm(x, w.T)


def gated(x: Any, w: Any) -> Any:
    gate, up = (x @ w.T).chunk(2, 1)
    return gate * gate.sigmoid() * up


def batched(a: Any, b: Any) -> Any:
    return a.bmm(b)


def add_and_normalise(x: Any, weight: Any, residual: Any) -> Any:
    s = x.float() + residual
    residual.copy_(s)
    return (s * (s.square().mean(1, keepdim=True) + EPS).rsqrt() * weight).to(x.dtype)


def plain(function: Callable[..., Any], compiled: bool, job: Job, layers: Layers) -> Step:
    function = torch.runtime().compile(function, dynamic=False) if compiled else function
    inputs = list(map(on_gpu, job.work.inputs.values()))
    return torch.calls([partial(function, *inputs, *map(on_gpu, layer.values())) for layer in layers])


def scaled(fast_sums: bool, job: Job, layers: Layers) -> Step:
    """The peer is spared quantising x, and has one scale for each tensor."""
    pt = torch.runtime()
    if pt.cuda.get_device_capability() < (8, 9):
        raise Lacks("has no fp8 product before sm_89")
    x, scale = on_gpu(job.work.inputs["x"]).to(pt.float8_e4m3fn), on_gpu(layers[0]["scales"])[0, 0]
    options = {"scale_a": pt.ones_like(scale), "scale_b": scale, "out_dtype": pt.bfloat16, "use_fast_accum": fast_sums}
    return torch.calls([partial(pt._scaled_mm, x, on_gpu(layer["w"]).view(x.dtype).T, **options) for layer in layers])


def packed_int4(job: Job, layers: Layers) -> Step:
    pt, x = torch.runtime(), on_gpu(job.work.inputs["x"])

    def call(w: Any, scales: Any) -> partial[Any]:
        packed = pt._convert_weight_to_int4pack(w << 4 | w >> 4, 8)  # it has even k in the high nibble
        scales_and_zeros = pt.stack([scales.T, pt.zeros_like(scales.T)], 2).to(x.dtype).contiguous()
        return partial(pt._weight_int4pack_mm, x, packed, GROUP, scales_and_zeros)

    return torch.calls([call(*map(on_gpu, layer.values())) for layer in layers])


def forms(case: Case) -> Forms:
    match case.operator, case.weights:
        case "rmsnorm", _:
            return {"torch.compile": partial(plain, add_and_normalise, True)}
        case "bmm", _:
            return {"cuBLAS": partial(plain, batched, False)}
        case _, "bf16-gated":
            return {"cuBLAS and torch.compile": partial(plain, gated, True)}
        case _, "bf16-residual":
            return {"cuBLAS": partial(plain, with_residual, False)}
        case _, "fp8":
            return {"cuBLASLt": partial(scaled, False), "cuBLASLt, fast sums": partial(scaled, True)}
        case _, "int4":
            return {"int4pack": packed_int4}
        case _:
            return {"cuBLAS": partial(plain, product, False)}
