"""The search loop without trainings: python -m benchmarks.loop [throughput] [busy] [choice]"""

import heapq
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count, pairwise

import numpy as np
import optuna
import torch

import actsearch
from actsearch.controller.protocol import Brief, Observation
from actsearch.controller.strategies import DEFAULT_STRATEGY, create_controller
from actsearch.records import Scored
from actsearch.report.text import fields, table
from actsearch.space.expression import Expression
from actsearch.space.grammar import UnitSpace
from actsearch.space.lowering import evaluate
from actsearch.space.parser import parse
from actsearch.space.screen import screen
from actsearch.workers.pool import Event, Finished, Job
from benchmarks.rivals import suggest
from tests.fakes import rows, run_search, stages_of
from tests.servers import PostgreSQL

SPACE = UnitSpace(2)
_X = np.linspace(-3.01, 3, 16)


def likeness(expression: Expression) -> float:
    """A score that a surrogate can learn, at no cost."""
    miss = np.abs(evaluate(expression, _X) - np.maximum(_X, 0)).mean()
    return float(1 / (1 + np.nan_to_num(miss, nan=1e9)))


def _rate(ends: list[float]) -> float:
    """Between the 10th and the 90th percent, so that neither side's start-up counts."""
    steady = sorted(ends)[len(ends) // 10 : -len(ends) // 10]
    return (len(steady) - 1) / (steady[-1] - steady[0])


def _ours(url: str, workers: int, trials: int) -> float:
    options = {"strategy": "random", "early_stop": False, "trials": trials, "workers": workers}
    actsearch.run_search(lambda training: 0.5, db=url, **options)
    return _rate([end for (end,) in rows("select ended from attempts", url)])


def _optimize(url: str, trials: int) -> None:
    sampler = optuna.samplers.RandomSampler()
    study = optuna.load_study(study_name="s", storage=url, sampler=sampler)
    study.optimize(lambda trial: 0.5 * bool(suggest(trial, SPACE)), n_trials=trials)


def _optunas(url: str, workers: int, trials: int) -> float:
    url = url if "://" in url else f"sqlite:///{url}"
    study = optuna.create_study(study_name="s", storage=url)
    with multiprocessing.get_context("spawn").Pool(workers) as processes:
        processes.starmap(_optimize, [(url, trials // workers)] * workers)
    return _rate([trial.datetime_complete.timestamp() for trial in study.trials])


def throughput() -> None:
    shown: list[tuple] = [("database", "workers", "actsearch", "Optuna", "ratio")]
    with PostgreSQL(fsync=True) as server, tempfile.TemporaryDirectory() as folder:
        files = (f"{folder}/{number}.db" for number in count())
        for name, new in (("SQLite", files.__next__), ("PostgreSQL", server.new_database)):
            for workers in (1, 2):
                ours, theirs = _ours(new(), workers, 400), _optunas(new(), workers, 120)
                shown.append(
                    (name, workers, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.1f}x")
                )
    print("Trials a second", table(shown, right=range(1, 5)), sep="\n", end="\n\n", flush=True)


class Sleepers:
    """Workers that take two seconds by the clock, and none of the driver's processor time."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.starts = capacity, list[float]()
        self._due: list[tuple[float, int, str]] = []

    def submit(self, job: Job) -> None:
        assert len(self._due) < self.capacity
        self.starts.append(now := time.monotonic())
        heapq.heappush(self._due, (now + 2, job.id, job.trial.formula))

    def poll(self, timeout: float) -> list[Event]:
        wait = self._due[0][0] - time.monotonic() if self._due else timeout
        time.sleep(max(0, min(wait, timeout)))
        return [Finished(job, Scored(likeness(parse(text)))) for _, job, text in self._finished()]

    def _finished(self) -> Iterator[tuple[float, int, str]]:
        while self._due and self._due[0][0] <= time.monotonic():
            yield heapq.heappop(self._due)

    def workers(self) -> list:
        return []

    def close(self) -> None:
        pass


def busy(workers: int = 64, seconds: int = 40) -> None:
    with tempfile.TemporaryDirectory() as folder:
        options = {"db": f"{folder}/t.db", "symmetric": True, "stages": stages_of(1, 3, 9)}
        pool, before = Sleepers(workers), time.process_time()
        run_search(pool, 10**6, DEFAULT_STRATEGY, seconds=seconds, **options)
    starts, used = np.array(pool.starts) - pool.starts[0], time.process_time() - before
    share = (np.minimum(starts + 2, starts[-1]) - starts).sum() / workers / starts[-1]
    shown = {
        f"{workers} workers are busy": f"{share:.1%}",
        "the driver's time for a trial": f"{1e3 * used / len(starts):.1f} ms",
    }
    print(fields(shown), end="\n\n", flush=True)


def choice() -> None:
    """The default strategy's time for a function, with as many results behind it."""
    controller, draws = (create_controller(s, Brief(SPACE, 0, True)) for s in ("guided", "random"))
    for before, stored in pairwise((0, 1000, 10_000)):
        drawn = (
            p.expression for _ in count() for p in draws.propose(1) if not screen(p.expression)
        )
        for _, expression in zip(range(before, stored), drawn, strict=False):
            controller.observe(Observation(None, expression, likeness(expression)))
        times = []
        for _ in range(96):
            began = time.perf_counter()
            [proposal] = controller.propose(1)
            score = likeness(proposal.expression)
            controller.observe(Observation(proposal.ticket, proposal.expression, score))
            controller.state()
            times.append(time.perf_counter() - began)
        mean, worst = 1e3 * statistics.fmean(times), 1e3 * max(times)
        print(f"A choice at {stored:,} trials: {mean:.0f} ms, {worst:.0f} at worst", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)  # as a driver with workers has
    parts = {part.__name__: part for part in (throughput, busy, choice)}
    for name in sys.argv[1:] or parts:
        parts[name]()
