"""decode_attention: one token of one sequence in bf16, over a cache that is not rotated: a short one stays in L3."""

import random
from functools import partial

import numpy as np

from bench.arrays import aligned, to_torch
from bench.devices.cpu import cache_bytes
from bench.libraries import torch
from bench.operators.attention import HEADS, attended, normal, random_shape, shape_of
from bench.terms import Case, Forms, Job, Layers, Step, Workload

PAGE = 16


def case(heads: int, kv_heads: int, head_dim: int, context: int, row: str) -> Case:
    sizes = {"heads": heads, "kv_heads": kv_heads, "head_dim": head_dim, "k": context}
    return Case("decode_attention", "bf16", sizes, 2.5, row)


CASES = [case(*shape, 4096, "decode attention") for shape in HEADS]
CASES.append(case(*HEADS[0], 32768, "decode attention, from memory"))


def random_cases(rng: random.Random, count: int) -> list[Case]:
    return [case(*random_shape(rng), PAGE * rng.randint(32, 512), "decode attention, random") for _ in range(count)]


def model_cases(layers: list[dict[str, str]]) -> list[Case]:
    return [case(*shape_of(layer), 4096, "decode attention, model") for layer in layers]


def workload(case: Case) -> Workload:
    """The pages are in a random order. With all of them in use, their order does not change the result."""
    heads, kv_heads, head_dim, context = case.sizes.values()
    q = normal(0, 1, heads, head_dim)
    k, v = (normal(seed, context // PAGE, PAGE, kv_heads, head_dim) for seed in (1, 2))
    table = np.random.default_rng(3).permutation(context // PAGE)[None]
    by_head = (tensor.reshape(-1, *tensor.shape[-2:]).swapaxes(0, 1) for tensor in (q, k, v))
    return Workload(
        problem=f"decode_attention heads={heads} kv_heads={kv_heads} head_dim={head_dim}",
        tuned_at=f"context={context}..{context}",
        inputs={"q": q, "k_cache": k, "v_cache": v, "table": table, "kv_lens": np.array([context])},
        weights={},
        output="out",
        output_dtype="bf16",
        expected=attended(*by_head).swapaxes(0, 1),
        tolerance=0.05,
        flops=4 * heads * head_dim * context,
        peak="bf16",
        uncached_bytes=2 * k.nbytes if 2 * k.nbytes > 2 * cache_bytes() else 0,
    )


def with_torch(is_folded: bool, job: Job, _: Layers) -> Step:
    """Over a cache that is not paged. Folded, the heads that share a key stand as the queries of one head."""
    heads, kv_heads, head_dim, context = job.case.sizes.values()
    q = to_torch(job.work.inputs["q"]).view(1, kv_heads if is_folded else heads, -1, head_dim)
    sdpa = partial(torch.runtime().nn.functional.scaled_dot_product_attention, q, enable_gqa=not is_folded)
    rows = (job.work.inputs[name].reshape(context, kv_heads, head_dim) for name in ("k_cache", "v_cache"))
    return torch.calls([partial(sdpa, *(to_torch(aligned(each.swapaxes(0, 1)))[None] for each in rows))])


PEERS: dict[str, Forms] = {"torch": {"sdpa": partial(with_torch, False), "sdpa, folded": partial(with_torch, True)}}


def forms(_: Case, peer: str) -> Forms:
    return PEERS[peer]
