"""One worker in this process. It is also what runs inside each Ray worker."""

import logging
import os
import queue
import socket
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from actsearch.errors import ActsearchError
from actsearch.records import Failed, OutOfMemory
from actsearch.workers.pool import (
    Checkpoint,
    Equipment,
    Event,
    Finished,
    Job,
    Place,
    Progress,
    WorkerReport,
)

_PROGRESS_SECONDS = 0.5

_log = logging.getLogger(__name__)


class _Cancelled(BaseException):
    pass


def this_place(card: str | None = None) -> Place:
    return Place(socket.gethostname(), os.getpid(), card)


class InlinePool:
    """Trains on a thread of its own, so that the caller can record events meanwhile."""

    capacity = 1

    def __init__(self, equipment: Equipment) -> None:
        self._equipment = equipment
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._closed = threading.Event()
        self._thread = ThreadPoolExecutor(1, "trial")
        self._formula: str | None = None
        self._created = self._rested = time.monotonic()
        self._idle = 0.0

    def submit(self, job: Job) -> None:
        self._thread.submit(self._run, job)

    def poll(self, timeout: float) -> list[Event]:
        try:
            first = self._events.get(timeout=timeout)
        except queue.Empty:
            return []
        return [first, *(self._events.get() for _ in range(self._events.qsize()))]

    def workers(self) -> list[WorkerReport]:
        now = time.monotonic()
        idle = self._idle + (0 if self._formula else now - self._rested)
        return [WorkerReport(*this_place(), self._formula, 1 - idle / (now - self._created))]

    def close(self) -> None:
        self._closed.set()
        self._thread.shutdown()

    def _run(self, job: Job) -> None:
        self._formula, self._idle = job.trial.formula, self._idle + time.monotonic() - self._rested
        context = _Context(job, self._equipment, self._events, self._closed)
        try:
            outcome = self._equipment.evaluator.evaluate(job.trial, context)
        except _Cancelled:
            return
        except MemoryError as error:
            outcome = OutOfMemory(f"out of memory: {error}".removesuffix(": "))
        except BaseException as error:  # even SystemExit ends this trial alone
            _log.debug("Training %s failed", job.trial.formula, exc_info=True)
            outcome = Failed(f"{type(error).__name__}: {error}")
        self._formula, self._rested = None, time.monotonic()
        self._events.put(Finished(job.id, outcome))


class _Context:
    def __init__(
        self, job: Job, equipment: Equipment, events: queue.SimpleQueue, closed: threading.Event
    ) -> None:
        self._job, self._equipment, self._events, self._closed = job, equipment, events, closed
        self._reported = self._saved = time.monotonic()

    def fetch(self, data_hash: str) -> Mapping[str, Any]:
        if data_hash not in self._equipment.datasets:
            raise ActsearchError(f"the data with the hash {data_hash[:12]} is missing")
        return self._equipment.datasets[data_hash]

    def report(self, done: float) -> None:
        if self._closed.is_set():
            raise _Cancelled
        if time.monotonic() - self._reported >= _PROGRESS_SECONDS:
            self._reported = time.monotonic()
            self._events.put(Progress(self._job.id, done))

    def checkpoint_due(self) -> bool:
        return time.monotonic() - self._saved >= self._equipment.checkpoint_seconds

    def save_checkpoint(self, state: bytes) -> None:
        self._events.put(Checkpoint(self._job.id, state))
        self._saved = time.monotonic()

    def load_checkpoint(self) -> bytes | None:
        return self._job.checkpoint
