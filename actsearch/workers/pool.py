"""The contract between a run and its workers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from actsearch.records import Evaluator, Outcome, Trial

CHECKPOINT_SECONDS = 120.0


@dataclass(frozen=True)
class Equipment:
    """What each worker gets once."""

    evaluator: Evaluator
    datasets: Mapping[str, Any]  # by hash
    checkpoint_seconds: float = CHECKPOINT_SECONDS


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


class Pool(Protocol):
    """Each job ends in exactly one `Finished`, and nothing is heard of it after that."""

    capacity: int  # jobs at once

    def submit(self, job: Job) -> None:
        """Only while fewer than `capacity` jobs are unfinished. Returns at once."""

    def poll(self, timeout: float) -> list[Event]:
        """What has happened; waits up to `timeout` seconds if nothing has."""

    def close(self) -> None:
        """Abandon unfinished jobs, and leave no thread or process behind."""
