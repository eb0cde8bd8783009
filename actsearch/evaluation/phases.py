"""Several trainings, one after another, within one trial and under one checkpoint."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from actsearch.records import Context, Outcome, Scored


class Phases:
    """Is the context of each phase in turn. An attempt skips those that an earlier one finished."""

    def __init__(self, context: Context, count: int) -> None:
        self._context, self._count, self._next = context, count, 0
        done, _, self._state = (context.load_checkpoint() or b"[]").partition(b"\n")
        self._done = [Scored(**fields) for fields in json.loads(done)]

    def run(self, phase: Callable[[Context], Outcome]) -> Outcome:
        if self._next == len(self._done):
            if not isinstance(outcome := phase(self), Scored):
                return outcome
            self._done.append(outcome)
            self._state = b""
            if self.checkpoint_due():
                self.save_checkpoint(b"")
        self._next += 1
        return self._done[self._next - 1]

    @property
    def seconds(self) -> float:
        return round(sum(outcome.metrics.get("train_s") or 0 for outcome in self._done), 3)

    def fetch(self, data_hash: str) -> Mapping[str, Any]:
        return self._context.fetch(data_hash)

    def report(self, done: float) -> None:
        self._context.report((self._next + done) / self._count)

    def checkpoint_due(self) -> bool:
        return self._context.checkpoint_due()

    def save_checkpoint(self, state: bytes) -> None:
        done = json.dumps([vars(outcome) for outcome in self._done])
        self._context.save_checkpoint(done.encode() + b"\n" + state)

    def load_checkpoint(self) -> bytes | None:
        return self._state or None
