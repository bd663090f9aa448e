"""The peers that are driven from C: the Python side of native/peer.h."""

import ctypes
import functools
import os
import weakref
from ctypes import c_bool, c_char_p, c_int, c_int64, c_void_p

from bench.arrays import Array, zeros
from bench.terms import Job, Lacks, Step

ELEMENTS = ["f32", "bf16", "int8", "int4", "uint8"]
Operands = tuple[Array, Array, Array | None]  # x, w and scales


class Product(ctypes.Structure):
    _fields_ = (
        *((size, c_int64) for size in ("batch", "m", "n", "k", "group")),
        *((name, c_int) for name in ("x", "w", "threads")),
        ("repack", c_bool),
    )


@functools.cache
def load(name: str) -> ctypes.CDLL:
    library = ctypes.CDLL(f"{os.environ['KERNSMITH_NATIVE_PEERS']}/{name}.so")
    library.peer_create.restype, library.peer_version.restype = c_void_p, c_char_p
    library.peer_run.argtypes = library.peer_destroy.argtypes = [c_void_p]
    return library


def product(name: str, job: Job, layers: list[Operands], x: str, w: str, repack: bool, group: int = 0) -> Step:
    library = load(name)
    y_dtype = "u2" if (name, x) == ("onednn", "bf16") else "f4"  # ggml's results are always f32
    tensors = [(*layer, zeros(job.work.expected.shape, y_dtype)) for layer in layers]
    addresses = [None if tensor is None else tensor.ctypes.data for layer in tensors for tensor in layer]
    elements = {"x": ELEMENTS.index(x), "w": ELEMENTS.index(w)}
    spec = Product(**job.case.sizes, **elements, group=group, threads=job.threads, repack=repack)
    handle = library.peer_create(ctypes.byref(spec), (c_void_p * len(addresses))(*addresses), len(layers))
    if not handle:
        raise Lacks("has no optimised kernel on this CPU")
    version = library.peer_version().decode()
    step = Step(functools.partial(library.peer_run, handle), lambda: tensors[0][-1], version, [tensors])
    weakref.finalize(step, library.peer_destroy, handle)
    return step
