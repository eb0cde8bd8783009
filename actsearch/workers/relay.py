"""Keep trainings going while their run loses its database and is picked up again."""

from dataclasses import replace

from actsearch.records import Trial
from actsearch.workers.pool import Event, Finished, Job, Pool, WorkerReport


class Relay:
    """A pool that hands what began before a `detach` to the next job for the same trial."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._trials: dict[int, Trial] = {}  # by the id that the pool knows
        self._owners: dict[Trial, int] = {}  # the id that the run knows
        self._unfinished: set[Trial] = set()
        self._held: dict[Trial, Finished] = {}  # outcomes that nobody has stored
        self._latest: dict[Trial, Finished] = {}  # of the last poll: they may not have committed
        self._due: list[Trial] = []
        self._jobs = 0

    @property
    def capacity(self) -> int:
        return self._pool.capacity

    def detach(self) -> None:
        self._held |= self._latest
        self._owners, self._latest, self._due = {}, {}, []

    def submit(self, job: Job) -> None:
        self._owners[job.trial] = job.id
        if job.trial in self._held:
            self._due.append(job.trial)
        elif job.trial not in self._unfinished:
            self._jobs += 1
            self._trials[self._jobs] = job.trial
            self._unfinished.add(job.trial)
            self._pool.submit(replace(job, id=self._jobs))

    def poll(self, timeout: float) -> list[Event]:
        events: list[Event] = []
        for event in self._pool.poll(0 if self._due else timeout):
            trial = self._trials[event.job]
            if isinstance(event, Finished):
                self._unfinished.remove(self._trials.pop(event.job))
                self._held[trial] = event
                self._due += [trial] * (trial in self._owners)
            elif trial in self._owners:
                events.append(replace(event, job=self._owners[trial]))
        self._latest, self._due = {trial: self._held.pop(trial) for trial in self._due}, []
        return events + [replace(e, job=self._owners.pop(t)) for t, e in self._latest.items()]

    def workers(self) -> list[WorkerReport]:
        return self._pool.workers()

    def close(self) -> None:
        self._pool.close()
