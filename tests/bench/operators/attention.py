"""attention: one causal prompt in bf16, which the flops bound."""

import random
from functools import partial
from typing import Any

import numpy as np

from bench.arrays import Array, to_bf16, to_f32, to_torch
from bench.libraries import torch
from bench.terms import Case, Forms, Job, Layers, Step, Workload

# heads, kv_heads and head_dim. The first has the goal's shape.
HEADS = [(32, 8, 128), (32, 8, 64), (32, 8, 80), (32, 8, 96), (8, 4, 256), (14, 2, 64), (40, 8, 128)]
TOLERANCE = 0.2  # the first tokens' results are some twenty times the mean, and are rounded to bf16


def case(heads: int, kv_heads: int, head_dim: int, tokens: int, row: str) -> Case:
    sizes = {"heads": heads, "kv_heads": kv_heads, "head_dim": head_dim, "m": tokens}
    return Case("attention", "bf16", sizes, 2, row)


CASES = [case(*shape, 1024, "causal attention") for shape in HEADS]


def random_shape(rng: random.Random) -> tuple[int, int, int]:
    kv_heads = rng.randint(1, 8)
    return kv_heads * rng.randint(1, 8), kv_heads, 8 * rng.randint(4, 32)


def random_cases(rng: random.Random, count: int) -> list[Case]:
    return [case(*random_shape(rng), rng.randint(100, 1500), "causal attention, random") for _ in range(count)]


def model_cases(layers: list[dict[str, str]]) -> list[Case]:
    return [case(*shape_of(layer), 1024, "causal attention, model") for layer in layers]


def shape_of(layer: dict[str, str]) -> tuple[int, int, int]:
    return int(layer["heads"]), int(layer.get("kv_heads", layer["heads"])), int(layer["head_dim"])


def normal(seed: int, *shape: int) -> Array:
    return to_bf16(np.random.default_rng(seed).standard_normal(shape, np.float32))


def attended(q: Array, k: Array, v: Array) -> Array:
    """Of one sequence, as [heads, tokens, head_dim], whose queries are its last tokens."""
    hidden = ~np.tri(q.shape[1], k.shape[1], k.shape[1] - q.shape[1], dtype=bool)
    out = np.empty(q.shape, np.float32)
    for head in range(len(q)):
        kv_head = head * len(k) // len(q)
        weights = np.exp(to_f32(q[head]) @ to_f32(k[kv_head]).T * q.shape[2] ** -0.5)
        weights[hidden] = 0
        out[head] = weights @ to_f32(v[kv_head]) / weights.sum(axis=1, keepdims=True)
    return out


def workload(case: Case) -> Workload:
    heads, kv_heads, head_dim, tokens = case.sizes.values()
    q, k, v = (normal(seed, 1, count, tokens, head_dim) for seed, count in enumerate((heads, kv_heads, kv_heads)))
    return Workload(
        problem=f"attention heads={heads} kv_heads={kv_heads} head_dim={head_dim} causal=1",
        tuned_at=f"q_len={tokens}..{tokens} kv_len={tokens}..{tokens}",
        inputs={"q": q, "k": k, "v": v},
        weights={},
        output="out",
        output_dtype="bf16",
        expected=attended(q[0], k[0], v[0])[None],
        tolerance=TOLERANCE,
        flops=2 * heads * head_dim * tokens * (tokens + 1),
        peak="bf16",
    )


def with_torch(dtype: str, job: Job, _: Layers) -> Step:
    def run(*tensors: Any) -> Any:
        converted = (tensor.to(getattr(torch.runtime(), dtype)) for tensor in tensors)
        out = torch.runtime().nn.functional.scaled_dot_product_attention(*converted, is_causal=True, enable_gqa=True)
        return out.bfloat16()

    return torch.calls([partial(run, *map(to_torch, job.work.inputs.values()))])


PEERS: dict[str, Forms] = {
    "torch": {"sdpa": partial(with_torch, "bfloat16"), "sdpa through f32": partial(with_torch, "float32")}
}


def forms(_: Case, peer: str) -> Forms:
    return PEERS[peer]
