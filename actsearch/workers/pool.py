"""The contract between a run and its workers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from actsearch.records import Evaluator, Outcome, Trial

CHECKPOINT_SECONDS = 120.0


@dataclass(frozen=True)
class Equipment:
    """What each worker gets once."""

    evaluator: Evaluator
    datasets: Mapping[str, Any]  # by hash
    checkpoint_seconds: float = CHECKPOINT_SECONDS
    timeout: float = float("inf")  # seconds for a job


@dataclass(frozen=True)
class Job:
    id: int
    trial: Trial
    checkpoint: bytes | None = None


@dataclass(frozen=True)
class Progress:
    job: int
    done: float


@dataclass(frozen=True)
class Checkpoint:
    job: int
    state: bytes


@dataclass(frozen=True)
class Finished:
    job: int
    outcome: Outcome


Event = Progress | Checkpoint | Finished


class Place(NamedTuple):
    host: str
    pid: int
    card: str | None

    def shares_card(self, other: "Place") -> bool:
        return (self.host, self.card) == (other.host, other.card)


class WorkerReport(NamedTuple):
    host: str
    pid: int
    card: str | None
    formula: str | None  # None while it is idle
    load: float  # the share of its life that it has spent on trials


class Pool(Protocol):
    """Each job ends in exactly one `Finished`, and nothing is heard of it after that."""

    @property
    def capacity(self) -> int:
        """How many jobs can run at once, as of now."""

    def submit(self, job: Job) -> None:
        """Returns at once. A job waits for a free worker."""

    def poll(self, timeout: float) -> list[Event]:
        """What has happened; waits up to `timeout` seconds if nothing has."""

    def workers(self) -> list[WorkerReport]: ...

    def close(self) -> None:
        """Abandon unfinished jobs, and leave no thread or process behind."""
