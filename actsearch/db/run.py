"""A run as its driver holds it: the claim, the saved state and the proposals."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from actsearch.db import drivers
from actsearch.db.database import is_new, open_database
from actsearch.db.schema import answers, formulas, proposals, run_states, runs, trials
from actsearch.db.trials import TrialStore
from actsearch.errors import ActsearchError, InputError


def stored_settings(database: str, name: str, kind: str) -> dict[str, Any]:
    """Empty for a new run. No file is created, so that bad input leaves none behind."""
    if is_new(database):
        return {}
    with open_database(database, write=True) as connection:
        run = connection.execute(sa.select(runs).where(runs.c.name == name)).first()
    if run and run.kind != kind:
        raise InputError(f"the name {name!r} is taken by a {run.kind}")
    return run.settings if run else {}


@contextmanager
def claim_run(
    database: str, name: str, kind: str, settings: Mapping[str, Any]
) -> Iterator["RunStore"]:
    """Create the run or take it over, and let go of it when the block ends."""
    with open_database(database, write=True) as connection:
        store = _claim(connection, name, kind, settings)
        try:
            yield store
        except ActsearchError as error:
            store.ending = str(error)
            raise
        finally:
            connection.rollback()
            with store.transaction():
                store.trials.release(store.id)
                store.update(driver=None, ending=store.ending)


def _claim(
    connection: sa.Connection, name: str, kind: str, settings: Mapping[str, Any]
) -> "RunStore":
    values = {"driver": drivers.this_driver(), "heartbeat": time.time(), "settings": settings}
    with connection.begin():
        query = sa.select(runs).where(runs.c.name == name).with_for_update()
        if (run := connection.execute(query).first()) is None:
            connection.execute(sa.insert(runs).values(name=name, kind=kind, **values))
            run = connection.execute(query).one()
        elif drivers.is_alive(run.driver, run.heartbeat):
            raise InputError(f"{name!r} is already running, in {drivers.describe(run.driver)}")
        connection.execute(sa.update(runs).where(runs.c.id == run.id).values(ending=None, **values))
        store = RunStore(connection, run.id, run.seconds)
        store.trials.release(run.id)
    return store


class RunStore:
    """Use everything here, and in `trials`, inside a `transaction`."""

    def __init__(self, connection: sa.Connection, run_id: int, seconds: float) -> None:
        self.connection, self.id = connection, run_id
        self.trials = TrialStore(connection, run_id)
        self.ending = "interrupted"
        self._mine = sa.update(runs).where(
            runs.c.id == run_id, runs.c.driver == drivers.this_driver()
        )
        self._began, self._beat = time.monotonic() - seconds, time.monotonic()
        self._saved: dict[str, bytes] = {}

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.connection.begin():
            if time.monotonic() - self._beat > drivers.HEARTBEAT_SECONDS:
                self.update()
            yield

    def update(self, **values: Any) -> None:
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
            if part not in self._saved:
                row = {"run_id": self.id, "part": part, "value": value}
                self.connection.execute(sa.insert(run_states), row)
            elif value != self._saved[part]:
                this = run_states.c.run_id == self.id, run_states.c.part == part
                self.connection.execute(sa.update(run_states).where(*this).values(value=value))
            self._saved[part] = value

    def propose(self, formula_id: int, role: str, reference: bool = False, **values: Any) -> int:
        """The proposal's id. A spelling that the run has seen is only counted."""
        key = {"run_id": self.id, "formula_id": formula_id, "reference": reference}
        counted = sa.update(proposals).filter_by(**key).values(times=proposals.c.times + 1)
        if known := self.connection.scalar(counted.returning(proposals.c.id)):
            return known
        row = key | values | {"role": role, "settled": role != "trained"}
        return self.connection.execute(
            sa.insert(proposals).returning(proposals.c.id), row
        ).scalar_one()

    def change(self, proposal_id: int, **values: Any) -> None:
        self.connection.execute(sa.update(proposals).where(proposals.c.id == proposal_id), values)

    def link(self, proposal_id: int, slot: str, trial_id: int) -> None:
        key = {"proposal_id": proposal_id, "slot": slot}
        relink = sa.update(answers).filter_by(**key).values(trial_id=trial_id)
        if not self.connection.execute(relink).rowcount:
            self.connection.execute(sa.insert(answers), key | {"trial_id": trial_id})

    def trained(self) -> Sequence[sa.Row]:
        """The proposals that have or will have trials, in order, with their trial's result."""
        query = (
            self._proposals("trained")
            .add_columns(trials.c.state, trials.c.score)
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
