import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actsearch.evaluation.settings import Settings
from actsearch.records import Diverged, Recipe, Scored
from actsearch.search.ladder import SHARES, Ladder
from actsearch.search.results import run_status, top
from tests.fakes import InstantPool, hashed, run_search
from tests.search.test_loop import REFERENCES, Script

STAGES = [Recipe("fake", {"steps": steps}) for steps in (1, 3, 9)]


def steps(trial):
    return trial.recipe.settings["steps"]


def staged(trial):
    """Short stages score far higher here, so any comparison across stages would show."""
    score = hashed(trial).score
    return (
        Diverged("nan") if score < 0.1 * steps(trial) ** 0.5 else Scored(score + 9 / steps(trial))
    )


def test_stages_are_thirds_and_never_tiny():
    stages = [filter(None, map(Settings(steps=n).shortened, SHARES)) for n in (600, 60, 30)]
    assert [[s.steps for s in kept] for kept in stages] == [[67, 200, 600], [20, 60], [30]]


@given(st.lists(st.integers(0, 20), min_size=1, max_size=60))
def test_the_best_that_waits_goes_on_if_it_is_in_the_best_third_and_the_quota_allows(scores):
    ladder, promoted, expected = Ladder(2), set(), set()
    for proposal, score in enumerate(scores):
        ladder.add(proposal, 0, score)
        while ladder.due is not None:
            promoted.add(ladder.promote(0))
        order = sorted(range(proposal + 1), key=lambda i: -scores[i])
        waiting = [i for i in order[: -(-len(order) // 3)] if i not in expected]
        expected |= set(waiting[: -(-len(order) // 4) - len(expected)])
    assert promoted == expected


@pytest.mark.parametrize("workers", [1, 5])
def test_only_the_last_stage_is_ranked_and_the_best_gets_there(workers):
    pool = run_search(InstantPool(staged, workers), 90, "random", stages=STAGES)
    counts = Counter(steps(trial) for trial in pool.trials if trial.formula not in REFERENCES)
    assert 90 <= counts[1] > 2 * counts[3] > 3 * counts[9] > 0
    assert [steps(t) for t in pool.trials if t.formula in REFERENCES] == [9, 9]
    ranking = [entry for entry in top("t.db", "s", 99) if not entry.reference]
    assert {e.formula for e in ranking} == {t.formula for t in pool.trials if steps(t) == 9} - {
        *REFERENCES
    }
    assert ranking[0].score == 1 + max(hashed(t).score for t in pool.trials if steps(t) == 1)
    status = run_status("t.db", "s")
    diverged = status.counts["diverged"] - 1  # ReLU does, here
    assert status.trained == 90 == status.stopped + len(ranking) + diverged


@pytest.mark.parametrize("strategy", ["guided", "evolution", "ppo"])
def test_interruptions_change_no_promotion(strategy):
    straight = run_search(InstantPool(staged), 30, strategy, db="a.db", stages=STAGES).trials
    pool, stops = InstantPool(), random.Random(0).sample(range(40), 6)

    def interrupted(trial):
        if len(pool.trials) in stops:
            stops.remove(len(pool.trials))
            pool._jobs.clear()
            raise KeyboardInterrupt
        return staged(trial)

    pool.evaluate = interrupted
    for budget in (20, 30):
        while True:
            try:
                run_search(pool, budget, strategy, stages=STAGES)
                break
            except KeyboardInterrupt:
                pass
    early_leaders = [trial for trial in pool.trials if trial not in straight]  # at 20
    assert [steps(trial) for trial in early_leaders] in ([], [9], [9, 9])
    assert set(straight) <= set(pool.trials)
    assert [t for t in pool.trials if steps(t) < 9] == [t for t in straight if steps(t) < 9]


def test_the_best_of_a_small_search_is_ranked():
    pool = run_search(InstantPool(staged), 10, "random", stages=STAGES)
    first = [trial for trial in pool.trials if steps(trial) == 1]
    best = max(first, key=lambda trial: hashed(trial).score)
    assert run_status("t.db", "s").best.formula == best.formula != first[0].formula


def test_a_late_divergence_gives_another_spelling_its_turn_at_that_stage():
    def evaluate(trial):
        return Diverged("nan") if "cosh" in trial.formula and steps(trial) == 9 else Scored(1)

    script = Script(["sinh(x)/cosh(x)", "tanh(x)"])
    pool = run_search(InstantPool(evaluate), 9, script, stages=STAGES)
    assert [(t.formula, steps(t)) for t in pool.trials[-2:]] == [
        ("sinh(x)/cosh(x)", 9),
        ("tanh(x)", 9),
    ]
    assert run_status("t.db", "s").best.formula == "tanh(x)"


def test_it_is_on_by_default_but_not_for_the_papers_strategies(cli):
    def stages(name, *options):
        search = ["search", "--recipe", "demo", "--trials", 1, "--workers", 0, "--name", name]
        return cli.json(*search, *options)["settings"]["stages"]

    assert stages("a") == stages("b", "--strategy", "ppo", "--early-stop") == list(SHARES)
    assert stages("c", "--no-early-stop") == stages("d", "--strategy", "ppo") == [1]
    assert "early_stop" in cli.error("search", "--name", "a", "--no-early-stop")
