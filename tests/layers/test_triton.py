"""The GPU's kernels, kept right without a GPU."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch


@pytest.mark.skipif(not find_spec("triton"), reason="Triton exists for Linux only")
@pytest.mark.parametrize(
    ("check", "interpret"),
    [("against_float64", not torch.cuda.is_available()), ("compile_for_sm_90", False)],
)
def test_kernels(check, interpret, tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "tests.layers.triton_checks", check],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TRITON_INTERPRET": str(int(interpret)), "TRITON_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
