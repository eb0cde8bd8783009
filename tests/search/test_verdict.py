from statistics import fmean

import numpy as np
import pytest
from scipy import stats

from actsearch.search.statistics import compare, record, sign_test
from actsearch.search.verdict import Entrant, Result, judge

RUNS = 400


def result(name, test, validation=None, baseline=False, recipe="r", model="m", finalist=None):
    entrant = Entrant(name, name, not baseline if finalist is None else finalist, baseline)
    return Result(entrant, recipe, model, test if validation is None else validation, test)


def trained(rng, name, merit=0.0, **role):
    """Five seeds with a deviation of 0.01, which validation sees through noise of its own."""
    test = 0.9 + merit + 0.01 * rng.normal(size=5)
    return result(name, list(test), list(test + 0.005 * rng.normal(size=5)), **role)


def named_winners(rng, merits, baselines):
    results = [trained(rng, f"f{i}", merit) for i, merit in enumerate(merits)]
    results += [trained(rng, f"b{i}", baseline=True) for i in range(baselines)]
    return [row.formula for row in judge(results) if row.verdict == "better"]


@pytest.fixture
def without_advice(monkeypatch):
    monkeypatch.setattr("actsearch.search.statistics._seeds_needed", lambda *args: None)
    monkeypatch.setattr("actsearch.search.verdict._across_models", lambda *args: [])


@pytest.mark.parametrize("baselines", [1, 9])
def test_the_luckiest_of_500_equal_functions_are_rarely_named(baselines, without_advice):
    rng, merits, named = np.random.default_rng(0), np.zeros(500), []
    for _ in range(RUNS):
        finalists = np.argsort(merits + 0.01 * rng.normal(size=500))[-10:]
        named.append(bool(named_winners(rng, merits[finalists], baselines)))
    assert fmean(named) <= 0.05


@pytest.mark.parametrize("baselines", [1, 9])
def test_a_function_three_deviations_better_is_found(baselines, without_advice):
    rng = np.random.default_rng(0)
    assert fmean(named_winners(rng, [0.03], baselines) == ["f0"] for _ in range(RUNS)) >= 0.8


def test_one_comparison_is_scipys_paired_interval():
    a, b = np.random.default_rng(0).normal(size=(2, 7))
    ours = compare(a, b)
    assert (ours.low, ours.high) == pytest.approx(stats.ttest_rel(a, b).confidence_interval())
    assert compare(a, b, 10).low == pytest.approx(
        stats.ttest_rel(a, b).confidence_interval(0.995)[0]
    )


def test_the_seeds_needed_are_the_textbooks():
    differences = 0.5 + np.array([-1, 0, 1])  # half a deviation needs 34 pairs for 80% power
    assert compare(differences, [0] * 3).seeds_needed == 34
    assert compare([0.9], [0.1]).verdict == "no evidence"


def test_equal_differences_of_one_image_are_no_proof():
    assert compare([0.91, 0.92], [0.90, 0.91], resolution=0.01).verdict == "no evidence"


def test_the_papers_sign_tests():
    assert sign_test(9, 0) == pytest.approx(0.002, abs=5e-5)
    mixed = record("softplus", [0.001] * 6 + [0.0, -0.0002, -0.001])
    assert (mixed.wins, mixed.ties, mixed.losses, mixed.p) == (6, 2, 1, pytest.approx(0.0625))


def test_a_diverged_seed_counts_against_its_function():
    relu = result("relu", [0.80, 0.81, 0.80, 0.81, 0.80], baseline=True)
    shaky, dead, _ = judge([result("a", [0.9] * 4 + [None]), result("b", [None] * 5), relu])
    assert (shaky.verdict, shaky.diverged, shaky.difference < 0) == ("no evidence", 1, True)
    assert (dead.verdict, dead.median) == ("worse", 0)


def test_the_best_baseline_is_chosen_on_validation_and_is_never_the_finalist_itself():
    rows = judge(
        [
            result("swish", [0.9] * 3, baseline=True, finalist=True),
            result("relu", [0.8] * 3, [0.6] * 3, baseline=True),
            result("gelu", [0.7] * 3, [0.7] * 3, baseline=True),
            result("mine", [0.85] * 3),
        ]
    )
    assert [row.against for row in rows] == ["gelu", "swish", "swish", "swish"]


def test_each_type_of_model_counts_once():
    cases = [("a", "m", 0.1), ("b", "m", 0.1), ("c", "m", -0.1), ("d", "n", -0.1)]
    results = [result("f", [0.5 + gain], recipe=r, model=m) for r, m, gain in cases]
    results += [result("relu", [0.5], baseline=True, recipe=r, model=m) for r, m, _ in cases]
    [tally] = judge(results)[0].across_models
    assert (tally.wins, tally.ties, tally.losses) == (1, 0, 1)
