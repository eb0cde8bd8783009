"""Trials, which all runs share, and the attempts in which one run holds them."""

import time
from collections.abc import Sequence
from functools import partial

import sqlalchemy as sa

from actsearch.db import drivers
from actsearch.db.schema import attempts, checkpoints, formulas, recipes, runs, trials
from actsearch.db.statements import execute_where
from actsearch.records import Outcome, Recipe, Seeds

FINAL = ("scored", "diverged")  # any other trial is run when it is asked for
_MAX_MESSAGE = 10_000

_SUMMARY = sa.select(
    trials.c.id,
    trials.c.formula_id,
    trials.c.state,
    trials.c.holder_id,
    trials.c.score,
    trials.c.metrics,
    trials.c.artifacts,
    formulas.c.text,
).join(formulas, formulas.c.id == trials.c.formula_id)
_BY_ID = _SUMMARY.where(trials.c.id == sa.bindparam("id"))
_OF_FUNCTION = _SUMMARY.where(
    formulas.c.function_id == sa.bindparam("function_id"),
    *(trials.c[name] == sa.bindparam(name) for name in ("recipe_id", "weights_seed", "data_seed")),
).order_by(trials.c.id)
_CREATE, _BEGIN = (sa.insert(table).returning(table.c.id) for table in (trials, attempts))
_END = sa.update(attempts).where(attempts.c.result.is_(None)).returning(attempts.c.trial_id)
_UPDATE, _DISCARD, _LOAD = sa.update(trials), sa.delete(checkpoints), sa.select(checkpoints.c.state)


def storable(message: str) -> str:
    """PostgreSQL refuses a NUL in text, and both databases a lone surrogate."""
    return message.replace("\0", " ").encode(errors="replace").decode()[:_MAX_MESSAGE]


class TrialStore:
    def __init__(self, connection: sa.Connection, run_id: int) -> None:
        self._execute, self._run_id = connection.execute, run_id
        self._where = partial(execute_where, connection)
        self._recipe_ids: dict[Recipe, int] = {}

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
        return self._execute(_BY_ID, {"id": trial_id}).one()

    def create(self, formula_id: int, recipe: Recipe, seeds: Seeds) -> int:
        row = self._key(recipe, seeds) | {"formula_id": formula_id, "state": "pending"}
        return self._execute(_CREATE, row).scalar_one()

    def lease(self, trial: sa.Row) -> int | None:
        """Begin an attempt and return its id, unless a live driver is running the trial."""
        if trial.holder_id is not None:
            holder = self._execute(sa.select(runs).where(runs.c.id == trial.holder_id)).one()
            if drivers.is_alive(holder.driver, holder.heartbeat):
                return None
            self.release(holder.id)
        self._update(trial.id, state="running", holder_id=self._run_id, message=None)
        row = {"trial_id": trial.id, "run_id": self._run_id, "started": time.time()}
        return self._execute(_BEGIN, row).scalar_one()

    def finish(self, attempt_id: int, outcome: Outcome, retry: bool = False) -> None:
        """Does nothing for an attempt that has ended, so no outcome counts twice."""
        values = dict(vars(outcome))
        if "message" in values:
            values["message"] = storable(values["message"])
        ended = {"ended": time.time(), "result": outcome.kind, "message": values.get("message")}
        if trial_id := self._where(_END, {"id": attempt_id}, **ended).scalar():
            state = "pending" if retry else outcome.kind
            self._update(trial_id, state=state, holder_id=None, **values)
            if state in FINAL:
                self.save_checkpoint(trial_id, None)

    def release(self, run_id: int) -> None:
        """Make the trials that a run's driver left running available again."""
        unended = sa.update(attempts).filter_by(run_id=run_id, result=None)
        self._execute(unended.values(result="interrupted", ended=time.time()))
        held = sa.update(trials).filter_by(holder_id=run_id)
        self._execute(held.values(state="pending", holder_id=None))

    def save_checkpoint(self, trial_id: int, state: bytes | None) -> None:
        self._where(_DISCARD, {"trial_id": trial_id})
        if state is not None:
            self._execute(sa.insert(checkpoints), {"trial_id": trial_id, "state": state})

    def checkpoint(self, trial_id: int) -> bytes | None:
        return self._where(_LOAD, {"trial_id": trial_id}).scalar()

    def _update(self, trial_id: int, **values: object) -> None:
        self._where(_UPDATE, {"id": trial_id}, **values)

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
