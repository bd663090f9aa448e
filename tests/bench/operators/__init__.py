"""One file an operator: its cases and goals, its data, and how each CPU peer computes it."""

import importlib
from types import ModuleType


def load(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")
