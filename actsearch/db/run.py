"""A run as its driver holds it: the heartbeat, the saved state and the proposals."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from actsearch.db import drivers
from actsearch.db.schema import answers, formulas, proposals, run_states, runs, trials
from actsearch.db.statements import execute_where, upsert
from actsearch.db.trials import TrialStore, storable
from actsearch.errors import ActsearchError

_CHANGE = sa.update(proposals)


class RunStore:
    """Use everything here, and in `trials`, inside a `transaction`."""

    def __init__(self, connection: sa.Connection, run_id: int, driver: str, seconds: float) -> None:
        self.connection, self.id = connection, run_id
        self.trials = TrialStore(connection, run_id)
        self.ending = "interrupted"
        self.workers: Callable[[], list[dict[str, Any]]] = list  # asked at each heartbeat
        self._mine = sa.update(runs).filter_by(id=run_id, driver=driver)
        self._began, self._beat = time.monotonic() - seconds, time.monotonic()
        self._saved: dict[str, bytes] = {}

        def merging(table: sa.Table, key: Iterable, replaced: Iterable[str], **more: Any) -> Any:
            insert = upsert(connection, table)
            changes = {name: insert.excluded[name] for name in replaced} | more
            return insert.on_conflict_do_update(index_elements=key, set_=changes)

        self._save = merging(run_states, run_states.primary_key, ["value"])
        self._link = merging(answers, answers.primary_key, ["trial_id"])
        spelling, again = ("run_id", "formula_id", "reference"), proposals.c.times + 1
        self._count, self._train = (
            merging(proposals, spelling, replaced, times=again).returning(proposals.c.id)
            for replaced in ((), ("role", "stage", "settled", "ticket"))
        )

    @property
    def beat_due(self) -> bool:
        return time.monotonic() - self._beat > drivers.HEARTBEAT_SECONDS

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.connection.begin():
            if self.beat_due:
                self._update(workers=self.workers())
            yield

    def release(self) -> None:
        """Let go of the run, outside any transaction."""
        self.connection.rollback()
        with self.connection.begin():
            self._update(driver=None, workers=None, ending=storable(self.ending))
            self.trials.release(self.id)

    def _update(self, **values: Any) -> None:
        self._beat = time.monotonic()
        values |= {"heartbeat": time.time(), "seconds": self._beat - self._began}
        if not self.connection.execute(self._mine.values(values)).rowcount:
            raise ActsearchError("another driver has taken over this run")

    def load_state(self) -> dict[str, bytes]:
        query = sa.select(run_states.c.part, run_states.c.value).where(
            run_states.c.run_id == self.id
        )
        self._saved = {row.part: row.value for row in self.connection.execute(query)}
        return dict(self._saved)

    def save_state(self, state: Mapping[str, bytes]) -> None:
        for part, value in state.items():
            if value != self._saved.get(part):
                row = {"run_id": self.id, "part": part, "value": value}
                self.connection.execute(self._save, row)
            self._saved[part] = value

    def propose(self, formula_id: int, role: str, reference: bool = False, **values: Any) -> int:
        """The proposal's id. A spelling the run has seen is only counted, unless it trains."""
        key = {"run_id": self.id, "formula_id": formula_id, "reference": reference}
        row = key | values | {"role": role, "settled": role != "trained"}
        statement = self._train if role == "trained" else self._count
        return self.connection.execute(statement, row).scalar_one()

    def change(self, proposal_id: int, **values: Any) -> None:
        execute_where(self.connection, _CHANGE, {"id": proposal_id}, **values)

    def link(self, proposal_id: int, slot: str, trial_id: int) -> None:
        row = {"proposal_id": proposal_id, "slot": slot, "trial_id": trial_id}
        self.connection.execute(self._link, row)

    def trained(self) -> Sequence[sa.Row]:
        """The proposals that have or will have trials, in order, with a row for each stage."""
        own = proposals.c["id", "reference", "stage", "settled", "ticket"]
        formula = formulas.c["id", "function_id", "text"]
        query = (
            self._proposals("trained")
            .with_only_columns(*own, answers.c.slot, trials.c.state, trials.c.score, *formula)
            .outerjoin(answers, answers.c.proposal_id == proposals.c.id)
            .outerjoin(trials, trials.c.id == answers.c.trial_id)
        )
        return self.connection.execute(query).all()

    def spare_spelling(self, function_id: int) -> sa.Row | None:
        """The first spelling of the function that was proposed but not trained."""
        query = self._proposals("repeat").where(formulas.c.function_id == function_id)
        return self.connection.execute(query.limit(1)).first()

    def _proposals(self, role: str) -> sa.Select:
        return (
            sa.select(proposals, formulas.c.text, formulas.c.function_id)
            .join(formulas, formulas.c.id == proposals.c.formula_id)
            .where(proposals.c.run_id == self.id, proposals.c.role == role)
            .order_by(proposals.c.id)
        )
