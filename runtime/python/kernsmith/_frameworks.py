"""How each framework's tensors are lent to a kernel, and how new ones are made. None is imported here."""

from __future__ import annotations

import operator
import sys
from typing import Any, Callable

Exporter = Callable[[Any], object]
Maker = Callable[[Any, "tuple[int, ...]"], Any]


class Error(Exception):
    """What every kernsmith call raises."""

    __module__ = "kernsmith"


# By DLPack's code << 8 | bits. A framework that lacks an 8-bit float gets its bits as bytes.
DTYPE_NAMES = {
    0x008: ["int8"],
    0x010: ["int16"],
    0x020: ["int32"],
    0x040: ["int64"],
    0x108: ["uint8"],
    0x120: ["uint32"],
    0x210: ["float16"],
    0x220: ["float32"],
    0x410: ["bfloat16"],
    0x608: ["bool", "bool_"],
    0xA08: ["float8_e4m3fn", "uint8"],
    0xE08: ["float8_e8m0fnu", "uint8"],
}


def _package(kind: type) -> str:
    """The framework that a tensor's class belongs to, whoever has subclassed it."""
    packages = [base.__module__.partition(".")[0] for base in kind.__mro__]
    return next((name for name in packages if name in ("torch", "numpy", "paddle")), packages[0])


def _export(tensor: Any) -> object:
    try:
        return tensor.__dlpack__(max_version=(1, 0))
    except TypeError:  # from before DLPack 1.0
        return tensor.__dlpack__()


class _Exporters(dict[type, Exporter]):
    def __missing__(self, kind: type) -> Exporter:
        package = _package(kind)
        if package == "torch":  # Tensor.__dlpack__ is Python, is much slower, and refuses a model's parameters
            self[kind] = sys.modules["torch"].utils.dlpack.to_dlpack
        elif package == "numpy" and hasattr(sys.modules["numpy"], "__array_namespace_info__"):  # from 2.1 on
            self[kind] = operator.methodcaller("__dlpack__", max_version=(1, 0))
        else:
            self[kind] = _export
        return self[kind]


EXPORTERS = _Exporters()
_makers: dict[tuple[type, int], Maker] = {}


def _maker(like: Any, code: int, name: str) -> Maker:
    package = _package(type(like))
    space = like.__array_namespace__() if package.startswith("jax") else sys.modules[package]
    dtype = next((getattr(space, each) for each in DTYPE_NAMES[code] if hasattr(space, each)), None)
    if dtype is None or not hasattr(space, "empty"):
        raise Error(f"{package} cannot make {name}, a tensor of {DTYPE_NAMES[code][0]}: pass it, or change the dtype")
    if package == "torch":
        return lambda like, shape: space.empty(shape, dtype=dtype, device=like.device)
    return lambda _, shape: space.empty(shape, dtype=dtype)


def allocate(like: Any, shape: tuple[int, ...], code: int, name: str) -> Any:
    """A new tensor of the same framework as `like`."""
    make = _makers.get((type(like), code))
    if make is None:
        make = _makers[type(like), code] = _maker(like, code, name)
    return make(like, shape)


def queue_for(like: Any, scratch_bytes: int) -> tuple[int, int, object]:
    """The CUDA stream for a call on `like`, the address of its scratch, and what keeps that alive.

    PyTorch's allocator knows its streams and graphs. Other frameworks get the default stream, for which DLPack readies
    their tensors, and the library's own scratch.
    """
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(like, torch.Tensor) or not like.is_cuda:
        return 0, 0, None
    stream = torch.cuda.current_stream(like.device).cuda_stream
    if not scratch_bytes:
        return stream, 0, None
    scratch = torch.empty((scratch_bytes,), dtype=torch.uint8, device=like.device)
    return stream, scratch.data_ptr(), scratch


def device_name(device: object) -> str:
    """Once PyTorch is using CUDA, "cuda" means its current GPU."""
    torch = sys.modules.get("torch")
    if str(device) == "cuda" and torch is not None and torch.cuda.is_initialized():
        return f"cuda:{torch.cuda.current_device()}"
    return str(device)
