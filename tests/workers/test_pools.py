"""One contract for both pools, and the faults that only real Ray workers can have."""

import contextlib
import ipaddress
import os
import signal
from contextlib import closing

import numpy as np
import psutil
import pytest

from actsearch.controller.enumeration import Random
from actsearch.records import Failed, Lost, Scored
from actsearch.space.grammar import UnitSpace
from actsearch.workers.inline import InlinePool
from actsearch.workers.pool import Checkpoint, Equipment, Finished, Job, Progress
from actsearch.workers.ray_pool import RayPool
from tests.fakes import Obedient, order, rows, run_search, wait_for

EQUIPMENT = Equipment(Obedient(), {"hash": {"values": np.arange(5)}})


def events_of(pool, command, checkpoint=None):
    pool.submit(Job(7, order(command), checkpoint))
    events = []
    wait_for(lambda: events.extend(pool.poll(0.1)) or any(isinstance(e, Finished) for e in events))
    return events


def outcome_of(pool, command):
    return events_of(pool, command)[-1].outcome


def descendants():
    return [p for p in psutil.Process().children(recursive=True) if p.status() != "zombie"]


@pytest.mark.parametrize("create", [InlinePool, lambda e: RayPool(e, 1)], ids=["inline", "ray"])
def test_contract(create):
    with closing(create(EQUIPMENT)) as pool:
        assert pool.poll(0) == []
        worker = outcome_of(pool, "pid")
        assert outcome_of(pool, "data") == Scored(10)
        assert outcome_of(pool, "raise") == Failed("KeyError: 'no such thing'")
        assert outcome_of(pool, "memory") == Lost("out of memory")
        assert events_of(pool, "checkpoint", b"old")[0] == Checkpoint(7, b"old+")
        assert outcome_of(pool, "pid") == worker  # it has lived through all that
        pool.submit(Job(8, order("forever")))
        assert wait_for(lambda: pool.poll(0.1))[0] == Progress(8, 0.5)
    wait_for(lambda: not descendants())


def test_workers_run_side_by_side_and_ray_stays_on_loopback():
    before = dict(os.environ)
    with closing(RayPool(EQUIPMENT, 2)) as pool:
        pool.submit(Job(1, order("forever")))
        assert outcome_of(pool, "pid").score != os.getpid()
        sockets = [c for p in [psutil.Process(), *descendants()] for c in p.net_connections()]
    hosts = {end.ip.removeprefix("::ffff:") for c in sockets for end in (c.laddr, c.raddr) if end}
    assert sum(c.status == "LISTEN" for c in sockets) >= 4
    assert all(ipaddress.ip_address(host).is_loopback for host in hosts), hosts
    assert dict(os.environ) == before


class Recorder(Random):
    def __init__(self):
        super().__init__(UnitSpace(1))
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
    with closing(RayPool(equipment, 1, silence_seconds=8)) as pool:
        run_search(pool, 4, controller, watch=thaw)
    assert rows("select result from attempts order by id") == [("lost",)] + [("scored",)] * 6
    assert rows("select state, count(*) from trials group by 1") == [("scored", 6)]
    assert len(controller.real) == 4
    assert None not in controller.real
    wait_for(lambda: not descendants())


class Cards:
    def evaluate(self, trial, context):
        return Scored(int(os.environ["CUDA_VISIBLE_DEVICES"]))


def test_workers_spread_evenly_over_the_cards(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)  # Ray's cards are only numbers
    events = []
    with closing(RayPool(Equipment(Cards(), {}), 6, gpus=2)) as pool:
        for job in range(6):
            pool.submit(Job(job, order("")))
        wait_for(lambda: events.extend(pool.poll(0.1)) or len(events) == 6)
    assert sorted(event.outcome.score for event in events) == [0, 0, 0, 1, 1, 1]
