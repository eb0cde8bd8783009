from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actsearch import parse
from actsearch.controller import memory
from actsearch.controller.behaviour import behaviour
from actsearch.controller.genome import Genome, draw, mutate
from actsearch.controller.protocol import Brief, Observation
from actsearch.controller.strategies import create_controller
from actsearch.controller.surrogate import standings
from actsearch.records import Diverged, Scored
from actsearch.space.grammar import UnitSpace
from actsearch.space.lowering import evaluate
from actsearch.space.mirror import mirror
from actsearch.space.node import walk
from tests.fakes import InstantPool, run_search

X = np.linspace(-3, 3, 60)


def closeness(formula):
    """To a bump that is nothing like ReLU, so that no built-in taste could help."""
    with np.errstate(all="ignore"):
        error = np.abs(evaluate(parse(formula), X) - 2 * np.exp(-(X**2))).mean()
    return 1 / (1 + error) if error < 5 else None


def bump(trial):
    return Diverged("nan") if (score := closeness(trial.formula)) is None else Scored(score)


def quality(formulas):
    return fmean(closeness(formula) or 0 for formula in formulas)


@pytest.mark.parametrize(("strategy", "trials"), [("guided", 40), ("evolution", 150)])
def test_it_finds_what_random_sampling_does_not(strategy, trials):
    for seed in range(2):
        found, drawn = (
            run_search(InstantPool(bump, 3), trials, s, seed=seed, db=f"{s}{seed}.db").formulas
            for s in (strategy, "random")
        )
        assert quality(found[-20:]) > 1.15 * quality(drawn[-20:])


def test_guided_learns_from_earlier_searches_of_the_recipe():
    run_search(InstantPool(bump), 150, "random", name="earlier", seed=1)
    informed = run_search(InstantPool(bump), 6, "guided").formulas[2:]
    ignorant = run_search(InstantPool(bump), 6, "guided", db="other.db").formulas[2:]
    assert quality(informed) > quality(ignorant) + 0.15


def test_guided_does_not_settle_on_copies_of_one_function():
    def near_relu(trial):
        error = np.abs(evaluate(parse(trial.formula), X) - np.maximum(X, 0)).mean()
        return Scored(1 / (1 + error))

    late = run_search(InstantPool(near_relu, 4), 100, "guided").formulas[-40:]
    shapes = np.array([evaluate(parse(formula), X) for formula in late])
    assert (np.abs(shapes - np.maximum(X, 0)).mean(1) < 0.02).sum() < 10
    assert len(np.unique(shapes.round(1), axis=0)) > 30


def test_guided_keeps_a_bounded_memory_with_the_best_in_it():
    controller = create_controller("guided", Brief(UnitSpace(1)))
    for i in range(1000):
        controller.observe(Observation(None, parse(f"sin(x + {i}/500)"), -i, cached=True))
    kept, _ = memory.Memory(controller.state()["memory"]).ranked()
    assert len(kept) < 600
    assert [kept[0].text, kept[-1].text] == ["sin(x + 0/500)", "sin(x + 999/500)"]


def test_standings_never_compare_scores_across_stages():
    results = [{"0": 9, "1": 0.1}, {"0": 8, "1": 0.2}, {"0": 7}, {"0": None}]
    assert standings(results).tolist() == [0.75, 1, 0.5, 0]
    assert standings([{"0": 9, "1": None}, {"0": 1}]).tolist() == [0, 0.5]


def test_behaviour_ignores_spelling_and_under_symmetry_the_mirror():
    silu, respelt = behaviour("x*sigmoid(x)", True), behaviour("x/(1 + exp(-x))", True)
    mirrored = mirror(parse("x*sigmoid(x)"))
    assert silu.key == respelt.key == behaviour(mirrored, True).key
    assert silu.features == pytest.approx(behaviour(mirrored, True).features, abs=1e-4)
    assert len({behaviour(f, False).key for f in ("silu", "swish", mirrored)}) == 3


@given(st.integers(0, 2**32))
def test_any_function_has_finite_features_and_mutants_that_parse(seed):
    space, rng = UnitSpace(3, ["x", "sin", "exp", "scale", "log"]), np.random.default_rng(seed)
    expression, genome = draw(space, rng)
    assert np.isfinite(behaviour(expression, False).features).all()
    child, inherited = mutate(space, genome, rng)
    assert child != expression
    assert sum(a != b for a, b in zip(genome.choices, inherited.choices, strict=True)) == 1
    varied, _ = mutate(space, Genome("max(x, 0) + beta*tanh(x); beta=0.25", None), rng)
    assert parse(varied.text) == varied


def test_evolution_starts_from_named_functions_and_adds_only_the_spaces_operators():
    space, starts = UnitSpace(1, ["sin", "cos"], ["add"]), [parse("gelu"), parse("mish")]
    trained = run_search(InstantPool(), 40, "evolution", space, starts=starts).formulas[2:]
    assert trained[:2] == [start.text for start in starts]
    allowed = {"sin", "cos", "add"} | {node.op for s in starts for node in walk(s.root)}
    assert len(trained) == 40
    assert {node.op for formula in trained for node in walk(parse(formula).root)} <= allowed
