"""PyTorch in eager mode: a step calls each layer from Python."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

from bench.arrays import from_torch
from bench.terms import Step


@functools.cache
def runtime() -> Any:
    import torch

    warnings.filterwarnings("ignore", "torch.quantize_per_tensor")  # deprecated, and still its dynamic int8 linear
    torch.set_grad_enabled(False)
    return torch


def calls(layers: list[Callable[[], Any]]) -> Step:
    def run() -> None:
        for layer in layers:
            layer()

    return Step(run, lambda: from_torch(layers[0]()), runtime().__version__)
