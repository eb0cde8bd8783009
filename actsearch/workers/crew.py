"""Hire and dismiss Ray workers, so that their number follows the nodes and the need."""

import logging
import time
from dataclasses import dataclass, field, replace
from typing import Any

from actsearch.errors import ActsearchError
from actsearch.workers.actor import Trainer
from actsearch.workers.cluster import Seat
from actsearch.workers.pool import Equipment, Job, Place

MAX_FALSE_STARTS = 3  # in a row, with nobody left; four times as many once a worker has started

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Worker:
    actor: Any
    awaited: Any  # its greeting, its job's stream, or None while it is idle
    claims: Place | None = None  # whose card it is to have to itself
    place: Place | None = None  # known once it has started
    job: Job | None = None
    silence: float = 0.0  # in seconds for which the driver was listening
    hired: float = field(default_factory=time.monotonic)
    began: float = 0.0
    busy: float = 0.0  # in earlier jobs


class Crew:
    def __init__(self, equipment: Equipment, seat: Seat) -> None:
        import ray

        self._equipment = ray.put(equipment)  # each node fetches it once
        self._seat, self._actor = seat, ray.remote(Trainer)
        self.workers: list[Worker] = []
        self._false_starts, self._proven, self._pause_until = 0, False, 0.0

    def fill(self, seats: int, wanted: int) -> None:
        """A worker that has a card to itself takes all the seats on it."""
        claims = [worker for worker in self.workers if worker.claims]
        waiting = [worker.claims for worker in claims if worker.claims and not worker.place]
        # Until each claim is met, its card is emptied and nobody else may take a share.
        for worker in [w for w in self.workers if waiting and not (w.claims or w.job)]:
            if not worker.place or any(worker.place.shares_card(place) for place in waiting):
                self.dismiss(worker)
        if not waiting and time.monotonic() >= self._pause_until:
            room = seats - len(claims) * (self._seat.per_card - 1)
            for _ in range(min(wanted, room) - len(self.workers)):
                self.hire()

    def hire(self, claims: Place | None = None) -> None:
        seat = replace(self._seat, cards=1) if claims else self._seat
        actor: Any = self._actor.options(**seat.options).remote([self._equipment])
        self.workers.append(Worker(actor, actor.greet.remote(), claims))

    def welcome(self, worker: Worker, place: Place) -> None:
        if not worker.place:
            worker.hired = time.monotonic()
        worker.place, worker.awaited = place, None
        self._false_starts, self._proven = 0, True

    def dismiss(self, worker: Worker) -> None:
        import ray

        self.workers.remove(worker)
        ray.kill(worker.actor)

    def lose(self, worker: Worker, cause: str) -> None:
        self.dismiss(worker)
        for other in self.workers:  # its node may have gone, and they must not be given its job
            other.awaited = other.awaited or other.actor.greet.remote()
        if not worker.place:
            self._false_starts += 1
            limit = MAX_FALSE_STARTS * (4 if self._proven else 1)
            if self._false_starts >= limit and not self.workers:
                raise ActsearchError(f"no worker can start: {cause}")
            _log.warning("A worker did not start: %s", cause)
            self._pause_until = time.monotonic() + min(self._false_starts - 1, 30)
