import runpy
from pathlib import Path

import pytest

from tests.servers import ROOT


def printed(name, capsys):
    path = ROOT / "examples" / name
    assert len(path.read_text().splitlines()) < 40
    runpy.run_path(str(path), run_name="__main__")
    assert Path("actsearch.db").exists()
    return [(float(line[:6]), line[8:20].strip()) for line in capsys.readouterr().out.splitlines()]


def test_the_fit_finds_a_function_that_beats_relu_gelu_and_silu(capsys):
    rows = printed("high_frequency.py", capsys)
    assert len(rows) == 5
    assert "better" in [verdict for _, verdict in rows[:2]]


def test_the_transformer_learns_at_the_larger_width(capsys):
    rows = printed("transformer.py", capsys)
    assert [loss for loss, _ in rows] == pytest.approx([0.5, 0.5], abs=0.5)  # chance is 2.3
