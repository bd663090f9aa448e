"""Streams, graphs, threads and errors. The twin driver must be the process's only one, so each gets a new process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def twin_settings(build, tmp_path_factory):
    if not (build / "twins").is_dir():
        pytest.skip("the CUDA twins need x86-64 and g++")
    return {
        "LD_LIBRARY_PATH": str(build / "twins"),
        "KS_TWIN_GPU": "sm_90,memory=16",
        "KERNSMITH_CACHE": str(tmp_path_factory.mktemp("twin_cache")),
        "KERNSMITH_TEMPLATES": str(HERE / "cuda_templates"),
    }


@pytest.mark.parametrize(
    "scenario",
    [
        "plan_and_first_run_during_capture",
        "any_strides_bound_or_not",
        "tensors_elsewhere_are_refused",
        "a_bad_index_is_skipped_and_flagged",
        "own_scratch_is_captured_too",
        "threads_with_streams_of_their_own",
        "memory_runs_out_and_comes_back",
        "a_forked_child_is_told_why_it_cannot",
    ],
)
def test_on_the_twins(twin_settings, scenario):
    words = [sys.executable, HERE / "cuda_scenarios.py", scenario]
    done = subprocess.run(words, env=os.environ | twin_settings, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
