import pytest

from actsearch import parse
from actsearch.db.claim import claim_run
from actsearch.errors import ActsearchError
from actsearch.evaluation.settings import Settings
from actsearch.records import Diverged, Failed, Scored
from actsearch.search.contest import FRESH_SEEDS, Contest, Rules
from actsearch.search.runner import Runner
from actsearch.search.verdict import Entrant
from tests.fakes import InstantPool, hashed


def contest(pool, names, seeds=2, rates=()):
    entrants = [Entrant(parse(name).text, name, True, False) for name in names]
    with claim_run("t.db", "c", "re-evaluation", {}) as run:
        held = Contest(
            Runner(run, pool), Rules(entrants, {"r": Settings()}, {"r": seeds}, 0, rates)
        )
        forecast = sum(map(held.outstanding, held.cells))
        held.run(lambda snapshot: None)
    return [cell.settings for cell in held.cells], forecast


def test_seeds_are_fresh_and_paired_and_more_of_them_reuse_the_rest():
    pool = InstantPool(capacity=3)
    assert contest(pool, ["relu", "gelu"])[1] == 4
    seeds = [{t.seeds for t in pool.trials if t.formula == f} for f in set(pool.formulas)]
    assert seeds[0] == seeds[1]
    assert all(FRESH_SEEDS <= s.weights < 2**32 for s in seeds[0])
    assert contest(pool, ["relu", "gelu"], seeds=3)[1] == 2
    assert len(pool.trials) == 6


def test_rates_are_chosen_on_validation_and_the_grid_widens_when_all_diverge():
    def evaluate(trial):
        settings = Settings.of(trial.recipe)
        rate = settings.learning_rate
        if trial.formula == "exp(x)" or (trial.formula == "x^2" and rate > 0.005):
            return Diverged("nan")
        return Scored(1 - abs(rate - 0.1), {"test_accuracy": rate})

    pool = InstantPool(evaluate, capacity=2)
    chosen, forecast = contest(pool, ["relu", "x^2", "exp(x)"], rates=[0.03, 0.1, 0.3])
    assert [settings.learning_rate for settings in chosen] == [0.1, 0.0033, 0.00037]
    assert (forecast, len(pool.trials)) == (15, 15 + 2 + 4)
    tuning, final = (
        {t.seeds for t in pool.trials if Settings.of(t.recipe).test == f} for f in (0, 1)
    )
    assert (len(tuning), len(final - tuning)) == (1, 2)
    assert contest(InstantPool(None), ["relu", "x^2", "exp(x)"], rates=[0.03, 0.1, 0.3]) == (
        chosen,
        0,
    )


@pytest.mark.parametrize("better", ["he", "lecun"])
def test_selu_gets_the_better_initialisation(better):
    pool = InstantPool(lambda trial: Scored(float(Settings.of(trial.recipe).init == better)))
    assert [settings.init for settings in contest(pool, ["selu", "relu"])[0]] == [better, "he"]


def test_a_failed_seed_is_not_dropped():
    pool = InstantPool(lambda t: Failed("disk") if len(pool.trials) == 1 else hashed(t))
    with pytest.raises(ActsearchError, match=r"no result.*disk"):
        contest(pool, ["relu", "gelu"])
    assert contest(pool, ["relu", "gelu"])[1] == 1
