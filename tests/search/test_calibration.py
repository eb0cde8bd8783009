import pytest

from actsearch.search.calibration import Sample, summarize
from tests.fakes import rows


def test_a_recipe_that_tells_bad_from_good_but_not_good_from_best():
    cheap = [[0.7, 0.9], [0.8, 0.8], [0.9, 0.7], [0.3, 0.5], [0.2, None], [None, None]]
    costly = [0.99, 0.98, 0.97, 0.5, 0.4, None]
    found = summarize(
        "a", "b", [Sample("f", *pair) for pair in zip(cheap, costly, strict=True)][::-1]
    )
    assert found.spearman == pytest.approx(1 - 6 * 8 / (6 * 35))
    assert found.spearman_scored == pytest.approx(1 - 6 * 8 / (5 * 24))
    assert found.spearman_better_half == pytest.approx(-1)
    assert found.noise == pytest.approx(0.02**0.5)


def test_nothing_is_claimed_when_everything_diverges():
    found = summarize("a", "b", [Sample("f", [None], None)] * 6)
    assert (found.spearman, found.spearman_scored, found.noise) == (None, None, None)


def test_the_command_resumes_and_leaves_the_test_split_alone(cli):
    command = [
        "calibrate",
        "--recipe=demo",
        "--steps=5",
        "--functions=6",
        "--workers=0",
        "--db=t.db",
    ]
    assert cli.json(*command, "--dry-run")["trainings"] == 18
    found = cli.json(*command)
    assert found["costly"] == "demo for 50 steps"
    assert [len(function["cheap"]) for function in found["functions"]] == [2] * 6
    assert -1 <= found["spearman"] <= 1
    assert "within the better half" in cli.text(*command)
    assert rows("select count(*), sum(metrics like '%test%') from trials") == [(18, 0)]
    assert "at least 3" in cli.error("calibrate", "relu", "max(x, 0)", "gelu")
