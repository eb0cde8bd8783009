"""One contract for both pools, and the faults that only real Ray workers can have."""

import contextlib
import importlib
import os
import signal
import time
from contextlib import closing

import numpy as np
import psutil
import pytest

from actsearch.controller.enumeration import Random
from actsearch.controller.protocol import Brief
from actsearch.errors import ActsearchError
from actsearch.records import Failed, OutOfMemory, Scored
from actsearch.space.grammar import UnitSpace
from actsearch.workers.cluster import Seat
from actsearch.workers.inline import InlinePool
from actsearch.workers.pool import Checkpoint, Equipment, Finished, Job, Progress
from actsearch.workers.ray_pool import RayPool
from actsearch.workers.session import ray_session
from tests.fakes import Obedient, order, rows, run_search, wait_for

EQUIPMENT = Equipment(Obedient(), {"hash": {"values": np.arange(5)}})


def local(equipment, workers, cards=(), **options):
    seat = Seat(cards=len(cards) / workers)  # Ray's cards are only names
    return RayPool(equipment, seat, workers, ray_session(None, workers, cards), **options)


def events_of(pool, command, checkpoint=None):
    pool.submit(Job(7, order(command), checkpoint))
    events = []
    wait_for(lambda: events.extend(pool.poll(0.1)) or any(isinstance(e, Finished) for e in events))
    return events


def outcome_of(pool, command):
    return events_of(pool, command)[-1].outcome


def descendants():
    """The PostgreSQL server is a daemon, and so not among them."""
    return [p for p in psutil.Process().children(recursive=True) if p.status() != "zombie"]


@pytest.mark.parametrize("create", [InlinePool, lambda e: local(e, 1)], ids=["inline", "ray"])
def test_contract(create):
    with closing(create(EQUIPMENT)) as pool:
        assert pool.poll(0) == []
        worker = outcome_of(pool, "pid")
        assert outcome_of(pool, "data") == Scored(10)
        assert outcome_of(pool, "raise") == Failed("KeyError: 'no such thing'")
        assert outcome_of(pool, "memory") == OutOfMemory("out of memory")
        assert events_of(pool, "checkpoint", b"old")[0] == Checkpoint(7, b"old+")
        assert outcome_of(pool, "pid") == worker  # it has lived through all that
        pool.submit(Job(8, order("forever")))
        assert wait_for(lambda: pool.poll(0.1))[0] == Progress(8, 0.5)
        [report] = pool.workers()
        assert (report.pid, report.formula, 0 < report.load <= 1) == (worker.score, "forever", True)
    wait_for(lambda: not descendants())


def test_workers_run_side_by_side():
    before = dict(os.environ)
    with closing(local(EQUIPMENT, 2)) as pool:
        pool.submit(Job(1, order("forever")))
        assert outcome_of(pool, "pid").score != os.getpid()
    assert dict(os.environ) == before


class Recorder(Random):
    def __init__(self):
        super().__init__(Brief(UnitSpace(1)))
        self.real = []

    def observe(self, observation):
        self.real += [] if observation.cached else [observation.score]


@pytest.mark.parametrize("mishap", ["die", "freeze"])
def test_a_dead_or_frozen_workers_trial_is_retried_and_counted_once(mishap, tmp_path):
    marker, controller = tmp_path / "victim", Recorder()

    def thaw(snapshot):
        if snapshot.trainings:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(marker.read_text()), signal.SIGCONT)

    equipment = Equipment(Obedient(mishap, marker), {})
    with closing(local(equipment, 1, silence_seconds=8)) as pool:
        run_search(pool, 4, controller, watch=thaw)
    assert rows("select result from attempts order by id") == [("lost",)] + [("scored",)] * 6
    assert rows("select state, count(*) from trials group by 1") == [("scored", 6)]
    assert len(controller.real) == 4
    assert None not in controller.real
    wait_for(lambda: not descendants())


class Card:
    """Each process that has used a card is a file. ReLU fits only on a card that is empty."""

    def __init__(self, folder):
        self.folder = folder

    def evaluate(self, trial, context):
        card = os.environ["CUDA_VISIBLE_DEVICES"]
        if not (mine := self.folder / f"{card} {os.getpid()}").exists():
            mine.touch()
        wait_for(lambda: len(list(self.folder.iterdir())) >= 4)
        time.sleep(0.2)
        pids = [int(path.name.split()[1]) for path in self.folder.glob(f"{card} *")]
        if trial.formula == "relu(x)" and sum(map(psutil.pid_exists, pids)) > 1:
            raise MemoryError
        return Scored(int(card))


def test_workers_share_the_allotted_cards_and_a_trial_that_does_not_fit_gets_a_whole_one(tmp_path):
    (folder := tmp_path / "cards").mkdir()
    run_search(local(Equipment(Card(folder), {}), 4, cards=["3", "5"]), 30, "random")
    first = sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime)[:4]
    assert sorted(path.name[0] for path in first) == ["3", "3", "5", "5"]
    assert rows("select result from attempts where trial_id = 1") == [("lost",), ("scored",)]
    assert rows("select state, count(*) from trials group by 1") == [("scored", 32)]


class Broken:
    def __reduce__(self):
        return importlib.import_module, ("not_on_this_node",)


def test_workers_that_cannot_start_stop_the_search_with_the_cause():
    with pytest.raises(ActsearchError, match=r"no worker can start.*not_on_this_node"):
        run_search(local(Equipment(Broken(), {}), 1), 5, "random")
    wait_for(lambda: not descendants())
