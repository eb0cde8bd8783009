"""One worker in this process. It is also what runs inside each Ray worker."""

import ctypes
import logging
import os
import queue
import socket
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from actsearch.errors import ActsearchError
from actsearch.records import Failed, Outcome, OutOfMemory, TimedOut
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
_CLOSING_SECONDS = 10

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
        self._jobs: deque[Job] = deque()  # the first is running
        self._thread: _Thread | None = None
        self._created = self._began = time.monotonic()
        self._busy = 0.0

    def submit(self, job: Job) -> None:
        self._jobs.append(job)
        if len(self._jobs) == 1:
            self._begin()

    def poll(self, timeout: float) -> list[Event]:
        if not (self._jobs and self._thread):
            time.sleep(timeout)
            return []
        events: list[Event] = []
        with suppress(queue.Empty):
            events.append(self._thread.events.get(timeout=timeout))
            while not isinstance(events[-1], Finished):
                events.append(self._thread.events.get_nowait())
        elapsed, limit = time.monotonic() - self._began, self._equipment.timeout
        if not (events and isinstance(events[-1], Finished)):
            if elapsed <= limit:
                return events
            self._thread.cancel()
            self._thread = None
            events.append(Finished(self._jobs[0].id, TimedOut.after(limit)))
        self._busy += elapsed
        self._jobs.popleft()
        self._begin()
        return events

    def workers(self) -> list[WorkerReport]:
        now, formula = time.monotonic(), self._jobs[0].trial.formula if self._jobs else None
        load = (self._busy + (now - self._began) * bool(formula)) / (now - self._created)
        return [WorkerReport(*this_place(), formula, load)]

    def close(self) -> None:
        if self._thread:
            self._thread.cancel()
            self._thread.join(_CLOSING_SECONDS)
        self._thread, self._jobs = None, deque()

    def _begin(self) -> None:
        if self._jobs:
            self._thread, self._began = self._thread or _Thread(self._equipment), time.monotonic()
            self._thread.jobs.put(self._jobs[0])


class _Thread(threading.Thread):
    """A daemon, since code that is stuck outside Python cannot be stopped."""

    def __init__(self, equipment: Equipment) -> None:
        super().__init__(name="trial", daemon=True)
        self.jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self.events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._equipment, self._cancelled = equipment, threading.Event()
        self._training = False
        self.start()

    def cancel(self) -> None:
        self._cancelled.set()
        self.jobs.put(None)
        if self._training:  # for code that never reports
            thread, error = ctypes.c_ulong(self.ident or 0), ctypes.py_object(_Cancelled)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)

    def run(self) -> None:
        with suppress(_Cancelled):
            while (job := self.jobs.get()) and not self._cancelled.is_set():
                self._training = True
                outcome = self._outcome(job)
                self._training = False
                self.events.put(Finished(job.id, outcome))

    def _outcome(self, job: Job) -> Outcome:
        context = _Context(job, self._equipment, self.events, self._cancelled)
        try:
            return self._equipment.evaluator.evaluate(job.trial, context)
        except _Cancelled:
            raise
        except MemoryError as error:
            return OutOfMemory(f"out of memory: {error}".removesuffix(": "))
        except BaseException as error:  # even SystemExit ends this trial alone
            _log.debug("Training %s failed", job.trial.formula, exc_info=True)
            return Failed(f"{type(error).__name__}: {error}")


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
            self._events.put(Progress(self._job.id, float(done)))

    def checkpoint_due(self) -> bool:
        return time.monotonic() - self._saved >= self._equipment.checkpoint_seconds

    def save_checkpoint(self, state: bytes) -> None:
        self._events.put(Checkpoint(self._job.id, state))
        self._saved = time.monotonic()

    def load_checkpoint(self) -> bytes | None:
        return self._job.checkpoint
