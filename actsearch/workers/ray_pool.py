"""A queue of long-lived Ray workers. A local Ray is imported, and started, by the first job."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from actsearch.errors import ActsearchError
from actsearch.records import Lost
from actsearch.workers.inline import InlinePool
from actsearch.workers.pool import Equipment, Event, Finished, Job
from actsearch.workers.session import ray_session

SILENCE_SECONDS = 120.0  # a live worker sends something every second, even in a long step
_HEARTBEAT_SECONDS = 1.0


class _Worker:
    def __init__(self, equipment: Equipment) -> None:
        self._pool = InlinePool(equipment)

    def run(self, job: Job) -> Iterator[list[Event]]:
        self._pool.submit(job)
        events: list[Event] = []
        while not (events and isinstance(events[-1], Finished)):
            yield (events := self._pool.poll(_HEARTBEAT_SECONDS))


@dataclass
class _Assignment:
    job: int
    worker: Any
    silence: float = 0.0


class RayPool:
    def __init__(
        self,
        equipment: Equipment,
        workers: int,
        threads: int = 1,
        gpus: int = 0,
        silence_seconds: float = SILENCE_SECONDS,
    ) -> None:
        """The workers share `gpus` cards evenly."""
        self.capacity = workers
        self._equipment, self._threads, self._gpus = equipment, threads, gpus
        self._silence_seconds, self._connected = silence_seconds, False
        self._stack = ExitStack()
        self._shared: Any = None  # the equipment in Ray's object store, which nodes fetch once
        self._idle: list[Any] = []
        self._streams: dict[Any, _Assignment] = {}

    def join(self, address: str, workers: int | None) -> None:
        """Use what a cluster has free now, up to `workers`: more would wait for ever."""
        with ExitStack() as stack:
            stack.enter_context(ray_session(address))
            import ray

            free = ray.available_resources()
            room, cards = int(free.get("CPU", 0)) // self._threads, int(free.get("GPU", 0))
            if not room or (self._gpus and not cards):
                raise ActsearchError(
                    f"the cluster at {address} has no free {'GPU' if room else 'CPU'}"
                )
            if self._gpus:
                workers, self._gpus = workers or self.capacity * cards // self._gpus, cards
            self.capacity, self._connected = min(room, workers or room), True
            self._stack = stack.pop_all()

    def submit(self, job: Job) -> None:
        worker = self._idle.pop() if self._idle else self._hire()
        self._streams[worker.run.remote(job)] = _Assignment(job.id, worker)

    def poll(self, timeout: float) -> list[Event]:
        if not self._streams:
            time.sleep(timeout)
            return []
        import ray

        streams, before = list(self._streams), time.monotonic()
        ray.wait(streams, timeout=timeout)
        # Capped, so that workers are not blamed for the time that the driver was suspended.
        waited = min(time.monotonic() - before, timeout + 1)
        ready = set(ray.wait(streams, num_returns=len(streams), timeout=0)[0])
        events: list[Event] = []
        for stream in streams:
            assignment = self._streams[stream]
            assignment.silence = 0 if stream in ready else assignment.silence + waited
            if stream in ready:
                events += self._receive(stream)
            elif assignment.silence > self._silence_seconds:
                cause = f"the worker was silent for {self._silence_seconds:g} s"
                events.append(self._dismiss(stream, cause))
        return events

    def close(self) -> None:
        self._idle, self._streams, self._shared = [], {}, None
        self._stack.close()

    def _hire(self) -> Any:
        if not self._connected:
            self._stack.enter_context(ray_session(None, self.capacity * self._threads, self._gpus))
            self._connected = True
        import ray

        if self._shared is None:
            self._shared = ray.put(self._equipment)
        # Rounded down to Ray's resolution, so that the shares of a card fit on it.
        share = 10_000 // -(-self.capacity // self._gpus) / 10_000 if self._gpus else 0
        actor = ray.remote(num_cpus=self._threads, num_gpus=share)(_Worker)
        return actor.remote(self._shared)

    def _receive(self, stream: Any) -> list[Event]:
        import ray

        try:
            events = ray.get(next(stream))
        except (ray.exceptions.RayError, StopIteration) as error:
            lines = str(error).strip().splitlines() or [""]
            cause = lines[0] if isinstance(error, ray.exceptions.OutOfMemoryError) else lines[-1]
            return [self._dismiss(stream, f"the worker died ({type(error).__name__}): {cause}")]
        if events and isinstance(events[-1], Finished):
            self._idle.append(self._streams.pop(stream).worker)
        return events

    def _dismiss(self, stream: Any, cause: str) -> Finished:
        import ray

        assignment = self._streams.pop(stream)
        ray.kill(assignment.worker)
        return Finished(assignment.job, Lost(cause))
