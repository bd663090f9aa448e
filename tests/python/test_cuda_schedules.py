"""The CUDA schedules of linear and bmm: against the reference on the twins, and through NVIDIA's NVRTC."""

import ctypes.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD, ROOT

needs_twins = pytest.mark.skipif(not (BUILD / "twins").is_dir(), reason="the CUDA twins need x86-64 and g++")
needs_nvrtc = pytest.mark.skipif(not ctypes.util.find_library("nvrtc"), reason="NVIDIA's NVRTC is not installed")

LARGE = [
    "linear n=4096 k=4096 m=16..16",
    "linear n=4096 k=4096 m=4096..4096 gated=1 act=silu residual=1",
    "linear n=28672 k=4096 weights=int4 group=128 m=16..128",
    "linear n=4096 k=4096 weights=fp8 quant=token m=4096..4096",
    "linear n=4096 k=4096 dtype=f32 m=512..512",
    "bmm m=64 n=64 k=64 batch=512..512",
]


def cuda_cases(operator):
    listed = (ROOT / "templates" / operator / "cuda_cases.lua").read_text()
    return [f"{operator} {keys}" for keys in re.findall(r'^  "(.*)",$', listed, re.MULTILINE)]


def twin(gpu):
    return {"LD_LIBRARY_PATH": str(BUILD / "twins"), "KS_TWIN_GPU": gpu}


@needs_twins
@pytest.mark.parametrize("gpu", ["sm_90", "sm_86"])
@pytest.mark.parametrize(
    "problems",
    [["linear", "bmm"], [*cuda_cases("linear"), *cuda_cases("bmm")]],
    ids=["small", "tiled"],
)
def test_variants_match_the_reference(command, cache, gpu, problems):
    report = command("check", "--device", "cuda", *problems, "--variants", 0, **twin(gpu)).stdout
    assert re.match(r"[1-9]\d* variants are right, 0 are wrong", report)


@needs_twins
@pytest.mark.parametrize("gpu", ["sm_90", "sm_80"])
def test_views_and_extreme_values(cache, gpu):
    words = [sys.executable, Path(__file__).with_name("cuda_product_scenarios.py")]
    done = subprocess.run(words, env=os.environ | twin(gpu), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@needs_nvrtc
@pytest.mark.parametrize("gpu", ["sm_90", "sm_86"])
def test_defaults_compile_without_spills(command, gpu):
    report = command("check", "--compile-only", "--gpu", gpu, *LARGE, "--variants", 0).stdout
    assert re.fullmatch(r"[1-9]\d* variants compile, 0 do not\n", report)
