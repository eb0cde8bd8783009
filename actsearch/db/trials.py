"""Trials, which all runs share, and the attempts in which one run holds them."""

import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa

from actsearch.db import drivers
from actsearch.db.schema import attempts, checkpoints, formulas, recipes, runs, trials
from actsearch.db.statements import execute_where
from actsearch.records import Outcome, Recipe, Seeds

FINAL = ("scored", "diverged")  # any other trial is run when it is asked for
_MAX_MESSAGE = 10_000

_RESULT = trials.c["id", "formula_id", "state", "score", "metrics", "artifacts"]
_SUMMARY = sa.select(*_RESULT).join(formulas, formulas.c.id == trials.c.formula_id)
_THIS = trials.c.id == (_TRIAL := sa.bindparam("trial", type_=sa.Integer))
_BY_ID, _HOLDER = sa.select(*_RESULT).where(_THIS), sa.select(runs).join(trials).where(_THIS)
_OF_FUNCTION = _SUMMARY.where(
    formulas.c.function_id == sa.bindparam("function_id"),
    *(trials.c[name] == sa.bindparam(name) for name in ("recipe_id", "weights_seed", "data_seed")),
).order_by(trials.c.id)
_CREATE, _BEGIN = (sa.insert(table).returning(table.c.id) for table in (trials, attempts))
_END = sa.update(attempts).where(attempts.c.result.is_(None)).returning(attempts.c.trial_id)
_RECORD = sa.update(trials).returning(*_RESULT)
_TAKE = (
    sa.update(trials)
    .where(_THIS, trials.c.holder_id.is_(None), *(trials.c.state != state for state in FINAL))
    .returning(
        sa.select(formulas.c.text)
        .where(formulas.c.id == trials.c.formula_id)
        .correlate(trials)
        .label("formula"),
        sa.select(checkpoints.c.state).where(checkpoints.c.trial_id == _TRIAL).label("checkpoint"),
    )
)


class Lease(NamedTuple):
    attempt: int
    formula: str
    checkpoint: bytes | None


def storable(message: str) -> str:
    """PostgreSQL refuses a NUL in text, and both databases a lone surrogate."""
    return message.replace("\0", " ").encode(errors="replace").decode()[:_MAX_MESSAGE]


class TrialStore:
    def __init__(self, connection: sa.Connection, run_id: int) -> None:
        self._execute, self._run_id = connection.execute, run_id
        self._where = partial(execute_where, connection)
        self._recipe_ids: dict[Recipe, int] = {}
        self._checkpointed: set[int] = set()  # of the trials that this run has leased

    def of_function(self, function_id: int, recipe: Recipe, seeds: Seeds) -> Sequence[sa.Row]:
        key = self._key(recipe, seeds) | {"function_id": function_id}
        return self._execute(_OF_FUNCTION, key).all()

    def digest(self, recipe: Recipe, count: int) -> list[tuple[str, float | None]]:
        """Formulas and scores under the recipe: the `count` best, and as many from all the rest."""
        query = (
            _SUMMARY.with_only_columns(formulas.c.text, trials.c.score)
            .where(trials.c.recipe_id == self._recipe_id(recipe), trials.c.state.in_(FINAL))
            .order_by((trials.c.score * recipe.sign).desc().nulls_last(), trials.c.id)
        )
        rows = [(row.text, row.score) for row in self._execute(query)]
        return [*rows[:count], *rows[count :: 1 + len(rows[count:]) // count]]

    def get(self, trial_id: int) -> sa.Row:
        return self._execute(_BY_ID, {"trial": trial_id}).one()

    def create(self, formula_id: int, recipe: Recipe, seeds: Seeds) -> int:
        row = self._key(recipe, seeds) | {"formula_id": formula_id, "state": "pending"}
        return self._execute(_CREATE, row).scalar_one()

    def lease(self, trial_id: int) -> Lease | None:
        """Begin an attempt, unless the trial is final or a live driver is running it."""
        taken = {"trial": trial_id, "state": "running", "holder_id": self._run_id, "message": None}
        if not (found := self._execute(_TAKE, taken).first()):
            holder = self._execute(_HOLDER, {"trial": trial_id}).first()
            if not holder or drivers.is_alive(holder.driver, holder.heartbeat):
                return None
            self.release(holder.id)
            return self.lease(trial_id)
        if found.checkpoint is not None:
            self._checkpointed.add(trial_id)
        row = {"trial_id": trial_id, "run_id": self._run_id, "started": time.time()}
        return Lease(self._execute(_BEGIN, row).scalar_one(), *found)

    def finish(self, attempt_id: int, outcome: Outcome, retry: bool = False) -> sa.Row | None:
        """The trial as it now is. None if the attempt had ended, so no outcome counts twice."""
        values = dict(vars(outcome))
        if "message" in values:
            values["message"] = storable(values["message"])
        ended = {"ended": time.time(), "result": outcome.kind, "message": values.get("message")}
        if not (trial_id := self._where(_END, {"id": attempt_id}, **ended).scalar()):
            return None
        values |= {"state": "pending" if retry else outcome.kind, "holder_id": None}
        if values["state"] in FINAL:
            self._discard_checkpoint(trial_id)
        return self._where(_RECORD, {"id": trial_id}, **values).one()

    def release(self, run_id: int) -> None:
        """Make the trials that a run's driver left running available again."""
        unended = sa.update(attempts).filter_by(run_id=run_id, result=None)
        self._execute(unended.values(result="interrupted", ended=time.time()))
        held = sa.update(trials).filter_by(holder_id=run_id)
        self._execute(held.values(state="pending", holder_id=None))

    def save_checkpoint(self, trial_id: int, state: bytes) -> None:
        self._discard_checkpoint(trial_id)
        self._execute(sa.insert(checkpoints), {"trial_id": trial_id, "state": state})
        self._checkpointed.add(trial_id)

    def _discard_checkpoint(self, trial_id: int) -> None:
        if trial_id in self._checkpointed:
            self._checkpointed.remove(trial_id)
            self._execute(sa.delete(checkpoints).filter_by(trial_id=trial_id))

    def _key(self, recipe: Recipe, seeds: Seeds) -> dict[str, object]:
        recipe_id = self._recipe_id(recipe)
        return {"recipe_id": recipe_id, "weights_seed": seeds.weights, "data_seed": seeds.data}

    def _recipe_id(self, recipe: Recipe) -> int:
        if recipe not in self._recipe_ids:
            row = {"hash": recipe.hash, "task": recipe.task, "settings": dict(recipe.settings)}
            self._recipe_ids[recipe] = (
                self._execute(sa.select(recipes.c.id).filter_by(hash=recipe.hash)).scalar()
                or self._execute(sa.insert(recipes).returning(recipes.c.id), row).scalar_one()
            )
        return self._recipe_ids[recipe]
