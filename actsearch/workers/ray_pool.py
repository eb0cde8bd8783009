"""A queue of jobs for long-lived Ray workers."""

import time
from collections import deque
from contextlib import AbstractContextManager, ExitStack

from actsearch.records import Lost, OutOfMemory, TimedOut, Trial
from actsearch.workers import cluster
from actsearch.workers.cluster import Seat
from actsearch.workers.crew import Crew, Worker
from actsearch.workers.pool import Equipment, Event, Finished, Job, Place, WorkerReport

SILENCE_SECONDS = 120.0
_MESSAGES_PER_SECOND = 100  # of progress, from all workers together
_SURVEY_SECONDS = 1.0
_GRACE_SECONDS = 10


class RayPool:
    def __init__(
        self,
        equipment: Equipment,
        seat: Seat,
        workers: int | None,
        start: AbstractContextManager | None = None,
        silence_seconds: float = SILENCE_SECONDS,
    ) -> None:
        """The first job enters `start`, a private Ray that has room for exactly these workers.

        Without it, the workers follow the nodes of the cluster that is joined, up to their number.
        """
        self._equipment, self._seat, self._limit, self._start = equipment, seat, workers, start
        self._silence_seconds, self._stack = silence_seconds, ExitStack()
        self._crew: Crew | None = None
        self._queue: deque[Job] = deque()
        self._crowded: dict[Trial, Place] = {}  # where each ran out of memory on a shared card
        self._seats, self._surveyed = workers or 0, 0.0
        self.capacity = self._seats if start else max(1, min(self._survey(), workers or 10**9))

    def submit(self, job: Job) -> None:
        if not self._crew:
            if self._start:
                self._stack.enter_context(self._start)
            self._crew = Crew(self._equipment, self._seat)
        self._queue.append(job)
        self._dispatch(self._crew)

    def poll(self, timeout: float) -> list[Event]:
        if not (crew := self._crew):
            time.sleep(timeout)
            return []
        import ray

        self._staff(crew)
        watched, before = {w.awaited: w for w in crew.workers if w.awaited}, time.monotonic()
        if not watched:
            time.sleep(timeout)
            return []
        ready = ray.wait(list(watched), timeout=timeout)[0]
        # Capped, so that workers are not blamed for the time that the driver was suspended.
        waited = min(time.monotonic() - before, timeout + 1)
        if ready and len(watched) > 1:
            ready = ray.wait(list(watched), num_returns=len(watched), timeout=0)[0]
        events = [event for awaited in ready for event in self._receive(crew, watched.pop(awaited))]
        for worker in watched.values():
            # In a cluster that others use too, a worker can wait long for its seat.
            worker.silence += waited * bool(worker.place or (self._start and not worker.claims))
            if worker.job and worker.silence > (limit := self._equipment.timeout) + _GRACE_SECONDS:
                crew.dismiss(worker)  # its objective does not even let it speak
                events.append(Finished(worker.job.id, TimedOut.after(limit)))
            elif worker.silence > self._silence_seconds:
                events += self._lose(crew, worker, f"was silent for {self._silence_seconds:g} s")
        self._dispatch(crew)
        return events

    def workers(self) -> list[WorkerReport]:
        now, reports = time.monotonic(), []
        for w in self._crew.workers if self._crew else ():
            if w.place:
                load = (w.busy + (now - w.began) * bool(w.job)) / max(now - w.hired, 1e-9)
                formula = w.job.trial.formula if w.job else None
                reports.append(WorkerReport(*w.place, formula, load))
        return reports

    def close(self) -> None:
        if self._crew and not self._start:
            for worker in list(self._crew.workers):
                self._crew.dismiss(worker)
        self._crew = None
        self._stack.close()

    def _survey(self) -> int:
        self._surveyed, self._seats = time.monotonic(), sum(cluster.seats(self._seat).values())
        return self._seats

    def _staff(self, crew: Crew) -> None:
        hungry = [self._crowded[job.trial] for job in self._queue if job.trial in self._crowded]
        for place in hungry[sum(bool(w.claims and not w.job) for w in crew.workers) :]:
            crew.hire(claims=place)
        if self._start:
            jobs = len(self._queue) + sum(bool(worker.job) for worker in crew.workers)
            crew.fill(self._seats, jobs)
            return
        if time.monotonic() - self._surveyed > _SURVEY_SECONDS:
            self._survey()
        seats = self._limit or max(1, self._seats)  # a worker without one alerts an autoscaler
        crew.fill(seats, seats)
        self.capacity = max(1, sum(bool(worker.place) for worker in crew.workers))

    def _dispatch(self, crew: Crew) -> None:
        claimed = [worker.claims for worker in crew.workers if worker.claims and not worker.place]
        interval = min(max(0.5, len(crew.workers) / _MESSAGES_PER_SECOND), SILENCE_SECONDS / 4)
        for worker in [worker for worker in crew.workers if not worker.awaited]:
            if not worker.claims and worker.place and any(map(worker.place.shares_card, claimed)):
                continue
            suited = (j for j in self._queue if (j.trial in self._crowded) == bool(worker.claims))
            if job := next(suited, None):
                self._queue.remove(job)
                worker.job, worker.began = job, time.monotonic()
                worker.awaited = worker.actor.run.remote(job, interval)

    def _receive(self, crew: Crew, worker: Worker) -> list[Event]:
        import ray

        worker.silence = 0
        try:
            message = ray.get(next(worker.awaited) if worker.job else worker.awaited)
        except (ray.exceptions.RayError, StopIteration) as error:
            return self._lose(
                crew, worker, f"died ({type(error).__name__}): {cluster.cause(error)}"
            )
        if not worker.job:
            crew.welcome(worker, message)
            return []
        if message and isinstance(message[-1], Finished):
            outcome, shared = message[-1].outcome, self._seat.per_card > 1
            if isinstance(outcome, OutOfMemory) and shared and worker.place:
                self._crowded[worker.job.trial] = worker.place
            worker.busy += time.monotonic() - worker.began
            worker.job = worker.awaited = None
            # After an error, a process's link to its card may be broken for good.
            spoilt = self._seat.cards and outcome.kind in ("failed", "lost")
            if worker.claims or spoilt or isinstance(outcome, TimedOut):
                crew.dismiss(worker)
        return message

    def _lose(self, crew: Crew, worker: Worker, what: str) -> list[Event]:
        crew.lose(worker, cause := f"the worker {what}")
        return [Finished(worker.job.id, Lost(cause))] if worker.job else []
