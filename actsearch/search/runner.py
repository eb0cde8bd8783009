"""Get trials answered: from the database where possible, else by a worker, with retries.

Every kind of run uses this, so all of them reuse, retry and resume in the same way.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from actsearch.db.formulas import FormulaStore
from actsearch.db.run import RunStore
from actsearch.db.trials import FINAL
from actsearch.errors import ActsearchError
from actsearch.records import Failed, Lost, Outcome, Recipe, Seeds, Trial
from actsearch.search.catalogue import Catalogue, Formula
from actsearch.workers.pool import Checkpoint, Event, Finished, Job, Pool, Progress

MAX_ATTEMPTS = 3  # in a row, without a new checkpoint between them
# Failed trials in a row, after which the cause is taken to be a general one.
MAX_FIRST_FAILURES = 3  # from a driver's very first trial on
MAX_FAILURES = 20
MAX_CHECKPOINT_BYTES = 990_000_000  # SQLite refuses a row of a gigabyte
_POLL_SECONDS = 0.25

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    proposal: int
    formula: Formula
    recipe: Recipe
    seeds: Seeds
    slot: str = ""  # tells the trials of one proposal apart


@dataclass(frozen=True)
class Answer:
    request: Request
    state: str  # an outcome's kind
    score: float | None
    metrics: Mapping[str, float | None]
    artifacts: Mapping[str, Any]

    @classmethod
    def stored(cls, request: Request, row: Any) -> "Answer":
        return cls(request, row.state, row.score, row.metrics or {}, row.artifacts or {})


@dataclass
class _Wanted:
    trial_id: int
    failed_before: bool  # under an earlier driver
    requests: list[Request] = field(default_factory=list)
    number: int | None = None  # among those that this driver started, except old failures
    losses: int = 0
    done: float = 0.0


class Runner:
    def __init__(self, run: RunStore, pool: Pool) -> None:
        self.run, self.pool = run, pool
        with run.transaction():
            self.catalogue = Catalogue(FormulaStore(run.connection))
        self.trainings = 0  # that this driver has finished
        self._wanted: dict[int, _Wanted] = {}  # by trial, in the order asked
        self._running: dict[int, _Wanted] = {}  # by attempt
        self._answers: list[Answer] = []
        self._asked = False  # since trials were last started
        self._started, self._failed, self._streak = 0, set[int](), 0
        self.last_error = ""
        run.workers = lambda: [report._asdict() for report in pool.workers()]

    @property
    def unanswered(self) -> int:
        return len(self._wanted) + len(self._answers)

    @property
    def room(self) -> bool:
        """Whether to ask for more. Many workers get a reserve, so that none waits for a choice."""
        return self.unanswered < self.pool.capacity + self.pool.capacity // 8 * 2

    @property
    def ready(self) -> bool:
        """Whether a free worker has a trial from the reserve to start."""
        return len(self._running) < min(len(self._wanted), self.pool.capacity)

    @property
    def running(self) -> list[float]:
        """How far each running trial is."""
        return [wanted.done for wanted in self._running.values()]

    def request(self, request: Request) -> None:
        """Call inside a transaction. The answer comes in a later `turn`."""
        formula, store = request.formula, self.run.trials
        known = store.of_function(formula.function, request.recipe, request.seeds)
        # A divergence may be the spelling's fault, so it is never shared.
        usable = [row for row in known if row.formula_id == formula.id or row.state != "diverged"]
        usable.sort(key=lambda row: (row.state != "scored", row.formula_id != formula.id))
        trial_id = (
            usable[0].id if usable else store.create(formula.id, request.recipe, request.seeds)
        )
        self.run.link(request.proposal, request.slot, trial_id)
        if usable and (row := usable[0]).state in FINAL:
            self._answers.append(Answer.stored(request, row))
        else:
            wanted = _Wanted(trial_id, any(row.state in ("failed", "lost") for row in usable[:1]))
            self._wanted.setdefault(trial_id, wanted).requests.append(request)
            self._asked = True

    @contextmanager
    def turn(self, wait: bool = True, start: bool = True) -> Iterator[list[Answer]]:
        """One transaction: record what the workers have sent, run the block, and start trials."""
        patient = wait and self._wanted and not self._answers and not (start and self._asked)
        events = self.pool.poll(_POLL_SECONDS if patient else 0)
        with self.run.transaction():
            for event in events:
                self._hear(event)
            answers, self._answers = self._answers, []
            yield answers
            jobs = self._lease() if start and not self._streak else []
        if self._streak:
            raise ActsearchError(f"{self._streak} trials in a row failed: {self.last_error}")
        for job in jobs:  # only once they are committed
            self.pool.submit(job)

    def advance(self, wait: bool = True, start: bool = True) -> list[Answer]:
        with self.turn(wait, start) as answers:
            return answers

    def _hear(self, event: Event) -> None:
        wanted = self._running[event.job]
        match event:
            case Progress(done=done):
                wanted.done = done
            case Checkpoint(state=state) if len(state) > MAX_CHECKPOINT_BYTES:
                _log.warning("A checkpoint of %.1f GB is too large to store", len(state) / 1e9)
            case Checkpoint(state=state):
                self.run.trials.save_checkpoint(wanted.trial_id, state)
                wanted.losses = 0
            case Finished(job=attempt, outcome=outcome):
                self._finish(attempt, outcome)

    def _lease(self) -> list[Job]:
        jobs: list[Job] = []
        busy, known = {wanted.trial_id for wanted in self._running.values()}, []
        for wanted in (wanted for wanted in self._wanted.values() if wanted.trial_id not in busy):
            if len(self._running) >= self.pool.capacity:
                break
            if lease := self.run.trials.lease(wanted.trial_id):
                self._running[lease.attempt], first = wanted, wanted.requests[0]
                # Resuming lines up the old failures, which says nothing about a general cause.
                if wanted.number is None and not wanted.failed_before:
                    wanted.number, self._started = self._started, self._started + 1
                trial = Trial(lease.formula, first.recipe, first.seeds)
                jobs.append(Job(lease.attempt, trial, lease.checkpoint))
            elif (row := self.run.trials.get(wanted.trial_id)).state in FINAL:
                known.append(row)  # another run has trained it meanwhile
        self._asked = False
        for row in known:
            self._settle(row)
        return jobs

    def _finish(self, attempt: int, outcome: Outcome) -> None:
        wanted = self._running.pop(attempt)
        wanted.losses += 1
        retry = isinstance(outcome, Lost) and wanted.losses < MAX_ATTEMPTS
        row = self.run.trials.finish(attempt, outcome, retry)
        if isinstance(outcome, Lost | Failed):
            self.last_error = outcome.message
            if not retry and wanted.number is not None:
                self._count_failure(wanted.number)
            formula = wanted.requests[0].formula.text
            _log.warning("%s %s: %s", "Retrying" if retry else "Gave up", formula, outcome.message)
        else:
            self.trainings += 1
        if not retry:
            self._settle(row or self.run.trials.get(wanted.trial_id))

    def _count_failure(self, number: int) -> None:
        """In the order of starting: among many workers, the failures come back first."""
        self._failed.add(first := (last := number))
        while first - 1 in self._failed:
            first -= 1
        while last + 1 in self._failed:
            last += 1
        if last - first + 1 >= (MAX_FAILURES if first else MAX_FIRST_FAILURES):
            self._streak = last - first + 1

    def _settle(self, row: Any) -> None:
        for request in self._wanted.pop(row.id).requests:
            if row.state == "diverged" and row.formula_id != request.formula.id:
                self.request(request)
            else:
                self._answers.append(Answer.stored(request, row))
