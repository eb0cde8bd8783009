import itertools
import signal
import time
from dataclasses import replace

import pytest

from actsearch import parse
from actsearch.controller.protocol import Proposal
from actsearch.controller.strategies import STRATEGIES
from actsearch.errors import ActsearchError
from actsearch.records import Diverged, Failed, Lost, Scored
from actsearch.report import text
from actsearch.search.results import run_status, top
from actsearch.space import identity
from actsearch.space.grammar import UnitSpace
from actsearch.workers.pool import Checkpoint, Finished, WorkerReport
from tests.fakes import InstantPool, hashed, rows, run_search

FOUR = UnitSpace(1, ["sin", "cos"], ["gate"])
REFERENCES = ["relu(x)", "x*sigmoid(x)"]


class Script:
    """Proposes the given formulas."""

    def __init__(self, formulas, exhaustive=True):
        self.formulas, self.exhaustive, self.observed = iter(formulas), exhaustive, []

    def propose(self, count):
        return [Proposal(parse(text), 0) for text in itertools.islice(self.formulas, count)]

    def observe(self, observation):
        self.observed.append(observation)

    def forget(self, ticket):
        pass

    def state(self):
        return {}

    def restore(self, state):
        pass


def some_diverge(trial):
    return hashed(trial) if hashed(trial).score > 0.2 else Diverged("nan")


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_stopping_and_extending_never_change_the_path(strategy):
    straight = run_search(InstantPool(some_diverge), 60, strategy, db="straight.db").formulas
    pool = InstantPool(some_diverge)
    for stop in (1, 17, 18):

        def interrupted(trial, stop=stop):
            if len(pool.trials) == stop:
                raise KeyboardInterrupt
            return some_diverge(trial)

        broken = InstantPool(interrupted)
        broken.trials = pool.trials
        with pytest.raises(KeyboardInterrupt):
            run_search(broken, 40, strategy)
        assert run_status("t.db", "s").state == "interrupted"
    run_search(pool, 40, strategy)
    assert run_status("t.db", "s").trained == 40
    assert run_search(pool, 60, strategy).formulas == straight


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_budget_beyond_the_space_ends_cleanly(strategy, workers):
    pool = run_search(InstantPool(capacity=workers), 100, strategy, FOUR)
    assert len(pool.trials) == 4 + len(REFERENCES)
    assert (run_status("t.db", "s").trained, run_status("t.db", "s").state) == (4, "exhausted")


def test_a_huge_space_of_nothing_ends_too(monkeypatch):
    monkeypatch.setattr("actsearch.search.loop.MAX_DRAWS", 100)
    assert run_search(InstantPool(), 5, "ppo", UnitSpace(9, ["x"], ["max"])).formulas == REFERENCES


def test_a_stuck_policy_gets_untried_functions_and_its_repeats_are_a_count():
    stuck = Script(itertools.cycle(["tanh(x)", "x + x"]), exhaustive=False)
    assert len(set(run_search(InstantPool(), 5, stuck).formulas)) == 5 + len(REFERENCES)
    stored = rows("select text, times from proposals join formulas f on f.id = formula_id")
    assert [(text, times) for text, times in stored if times > 1] == [
        ("tanh(x)", 33),
        ("x + x", 32),
    ]


def test_an_equal_function_is_trained_once_even_by_another_search():
    first = Script(["x*tanh(x)", "tanh(x)*x", "x/(1+exp(-x))", "swish"])
    pool = run_search(InstantPool(), 9, first)
    assert pool.formulas == [*REFERENCES, "x*tanh(x)", "x*sigmoid(beta*x)"]
    assert [o.cached for o in first.observed] == [False, True, False, False]
    second = Script(["x*sinh(x)/cosh(x)", "x/(1+exp(-alpha*x))"])
    assert run_search(InstantPool(), 9, second, name="other").formulas == []
    assert [o.score for o in second.observed[-2:]] == [first.observed[i].score for i in (0, 3)]
    reseeded = run_search(InstantPool(), 9, Script(["swish"]), name="reseeded", seed=1)
    assert len(reseeded.trials) == 3


@pytest.mark.parametrize("workers", [1, 8])
def test_a_divergence_is_not_shared_between_spellings(workers):
    pool = InstantPool(lambda t: Diverged("nan") if "cosh" in t.formula else hashed(t), workers)
    spellings = ["sinh(x)/cosh(x)", "sinh(x)/cosh(x)", "tanh(x)", "2*sigmoid(2*x) - 1"]
    run_search(pool, 9, Script(spellings))
    assert sorted(pool.formulas) == sorted([*REFERENCES, "sinh(x)/cosh(x)", "tanh(x)"])
    assert run_status("t.db", "s").trained == 1
    assert run_status("t.db", "s").best.formula == "tanh(x)"


def test_fingerprints_of_another_version_are_rebuilt_from_the_text(monkeypatch):
    run_search(InstantPool(), 9, Script(["x*tanh(x)"]))
    rows("update formulas set fingerprint = 99")
    monkeypatch.setattr(identity, "VERSION", identity.VERSION + 1)
    assert run_search(InstantPool(), 9, Script(["tanh(x)*x"]), name="later").formulas == []


def test_fingerprints_match_within_another_cpus_rounding():
    run_search(InstantPool(), 9, Script(["x*tanh(x)"]))
    rows("update formulas set fingerprint = fingerprint + 1e-11")
    assert run_search(InstantPool(), 9, Script(["tanh(x)*x"]), name="later").formulas == []


def test_no_worker_waits_for_a_slow_trial():
    pool = run_search(InstantPool(capacity=2), 30)  # the first job is answered last
    assert pool.formulas[-1] == "relu(x)"


def test_lost_and_failed_trials_are_no_rewards_and_are_tried_again_on_resume():
    outcomes = {"sin(x)": Lost("out of memory"), "cos(x)": Failed("oops")}
    script = Script(["sin(x)", "tanh(x)", "cos(x)"])
    pool = run_search(InstantPool(lambda t: outcomes.get(t.formula) or hashed(t)), 3, script)
    assert pool.formulas[2:] == ["sin(x)"] * 3 + ["tanh(x)", "cos(x)"]
    assert [o.expression.text for o in script.observed] == ["tanh(x)"]
    status = run_status("t.db", "s")
    assert (status.trained, status.retries, status.errors) == (1, 3, ["oops", "out of memory"])
    assert run_search(InstantPool(), 3, script).formulas == ["sin(x)", "cos(x)"]


@pytest.mark.parametrize("outcome", [Failed("the data is missing"), Lost("the data is missing")])
def test_a_cause_that_fails_every_trial_stops_the_search(outcome):
    pool = InstantPool(lambda trial: outcome)
    with pytest.raises(ActsearchError, match="the data is missing"):
        run_search(pool, 1000)
    assert len(set(pool.formulas)) == 3
    assert "the data is missing" in run_status("t.db", "s").state


def test_after_the_time_limit_nothing_starts():
    assert run_search(InstantPool(), 1000, seconds=0).trials == []
    assert run_status("t.db", "s").state == "time up"


def test_references_are_in_every_ranking_at_their_true_rank():
    scores = {"relu(x)": 0.1, "x*sigmoid(x)": 0.7, "sin(x)": 0.9, "cos(x)": 0.5, "tanh(x)": 0.3}
    pool = InstantPool(lambda t: Scored(scores[t.formula]) if t.formula in scores else Diverged(""))
    run_search(pool, 9, Script(["cos(x)", "sin(x)", "exp(x)", "tanh(x)", "max(x, 0)"]))
    listed = [(e.rank, e.formula, e.reference) for e in top("t.db", None, 1)]
    assert listed == [(1, "sin(x)", False), (2, "x*sigmoid(x)", True), (5, "relu(x)", True)]
    assert [e.score for e in top("t.db", None, 99)] == [0.9, 0.7, 0.5, 0.3, 0.1]


def test_a_checkpoint_goes_to_the_next_attempt_and_progress_earns_more_attempts():
    class Preempted(InstantPool):
        def poll(self, timeout):
            if not self._jobs:
                return []
            job = self._jobs.pop()
            state = (job.checkpoint or b"") + b"+"
            outcome = Scored(len(state)) if len(state) == 7 else Lost("pre-empted")
            return [Checkpoint(job.id, state), Finished(job.id, outcome)]

    run_search(Preempted(), 1, Script(["tanh(x)"]))
    assert [entry.score for entry in top("t.db", "s", 1)] == [7] * 3


def test_a_mirror_pair_shares_one_training_under_its_relu_like_side():
    pairs = ["x - max(x, 0)", "min(x, beta*x)", "max(x, beta*x)", "-x^2", "x^2", "x*sigmoid(-x)"]
    pool = run_search(InstantPool(), 9, Script(pairs), symmetric=True)
    assert pool.formulas == [*REFERENCES, "max(x, beta*x)", "x^2"]
    assert {entry.formula for entry in top("t.db", "s", 9)} == set(pool.formulas)
    apart = run_search(InstantPool(), 9, Script(pairs), name="lopsided")
    assert len(apart.trials) == 4


def test_scattered_failures_do_not_block_a_resume_but_a_lasting_cause_is_still_an_error():
    bad = ["sin(x)", "cos(x)", "erf(x)"]
    script = Script([bad[0], "tanh(x)", bad[1], "atan(x)", bad[2], "asinh(x)", "sinc(x)"])
    pool = InstantPool(lambda t: Failed("oops") if t.formula in bad else hashed(t))
    run_search(pool, 6, script)
    assert run_search(pool, 7, script).formulas[-4:] == [*bad, "sinc(x)"]
    for _ in range(2):
        with pytest.raises(ActsearchError, match="no data"):
            run_search(InstantPool(lambda t: Failed("no data")), 1, "random", db="broken.db")


def test_failures_that_merely_come_back_first_stop_nothing_but_a_later_cause_does():
    class FailFast(InstantPool):
        def poll(self, timeout):
            self._jobs.sort(key=lambda job: job.id % 2 == 0)
            odd = any(job.id % 2 for job in self._jobs[-1:])
            self.evaluate = hashed if odd else lambda trial: Failed("no")
            return super().poll(timeout)

    assert len(run_search(FailFast(capacity=64), 62, "random").trials) == 64
    pool = InstantPool(lambda trial: hashed(trial) if len(pool.trials) < 5 else Failed("gone"))
    with pytest.raises(ActsearchError, match="20 trials in a row failed: gone"):
        run_search(pool, 1000, "random", db="later.db")


def test_status_shows_the_workers_while_it_runs(monkeypatch):
    monkeypatch.setattr("actsearch.db.drivers.HEARTBEAT_SECONDS", 0)
    pool, seen = InstantPool(), []
    pool.workers = lambda: [WorkerReport("node7", 4242, "0", "sin(x)", 0.97)]
    run_search(pool, 1, watch=lambda snapshot: seen.append(run_status("t.db", "s")))
    shown = text.status(replace(seen[-1], kind="run"))
    assert shown.splitlines()[-1].split() == ["node7", "4242", "0", "97%", "sin(x)"]
    many = text.status(replace(seen[-1], kind="run", workers=seen[-1].workers * 99))
    assert many.splitlines()[-1].split() == ["node7", "99", "99", "97%"]
    assert run_status("t.db", "s").workers == []


def test_an_interrupt_inside_a_finaliser_is_not_lost():
    class Unlucky:
        def __del__(self):
            raise KeyboardInterrupt

    def evaluate(trial):
        Unlucky()
        time.sleep(30)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        run_search(InstantPool(evaluate), 1, "random")
    signal.signal(signal.SIGINT, before)
