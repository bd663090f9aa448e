"""Tuning, which always happens in the kernsmith program and never in the caller's process."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from ._frameworks import Error, device_name

PROGRAM = Path(__file__).parent / "bin" / "kernsmith"


def tune(
    *what: str | os.PathLike[str],
    device: str = "cpu",
    budget: float | None = None,
    again: bool = False,
    quantize: str | None = None,
    tp: int | None = None,
    threads: int | None = None,
    target: str | None = None,
    cache: str | os.PathLike[str] | None = None,
) -> list[dict[str, Any]]:
    """Tunes problems, workload files or models as `kernsmith tune` does, and returns what its --json prints."""
    options = {
        "device": device_name(device),
        "budget": budget,
        "quantize": quantize,
        "tp": tp,
        "threads": threads,
        "target": target,
        "cache": cache,
    }
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None] + ["--again"] * again
    try:
        done = subprocess.run([PROGRAM, "tune", "--json", *flags, "--", *what], capture_output=True, check=False)
    except (OSError, TypeError, ValueError) as cause:
        raise Error(f"cannot run {PROGRAM}: {cause}") from cause
    if done.returncode:
        _, found, message = done.stderr.decode(errors="replace").partition("kernsmith: ")
        raise Error(message.strip() if found else f"{PROGRAM} ended with status {done.returncode}")
    results: list[dict[str, Any]] = json.loads(done.stdout.decode(errors="replace"))
    return results
