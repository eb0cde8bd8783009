"""Read what has happened in a run, for reports and analysis."""

import json
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from actsearch.db.queries import ANSWERED
from actsearch.db.schema import answers, attempts, formulas, proposals, run_states, runs, trials

TABLE = "table"  # the part of a study's state that holds its result


def details(connection: sa.Connection, run: sa.Row, texts: Sequence[str]) -> dict[str, sa.Row]:
    """The full trainings of these formulas."""
    query = _of(run, formulas.c.text, *trials.c["metrics", "curve", "artifacts"])
    found = connection.execute(query.where(answers.c.slot == "", formulas.c.text.in_(texts)))
    return {row.text: row for row in found}


def spending(connection: sa.Connection, run: sa.Row) -> Sequence[sa.Row]:
    """For each attempt, in the order of ending: its seconds, and a candidate's final score."""
    final = (answers.c.slot == "") & ~proposals.c.reference & (attempts.c.result == "scored")
    query = _of(run, attempts.c.ended - attempts.c.started, sa.case((final, trials.c.score)))
    query = query.join(attempts, attempts.c.trial_id == trials.c.id)
    # An interrupted attempt may be closed only by the resume, however much later that is.
    ended = query.where(attempts.c.run_id == run.id, attempts.c.result != "interrupted")
    return connection.execute(ended.order_by(attempts.c.ended)).all()


def trained_formulas(connection: sa.Connection, run: sa.Row) -> Sequence[str]:
    """In the order of proposing."""
    query = sa.select(formulas.c.text).join(proposals, proposals.c.formula_id == formulas.c.id)
    mine = query.filter_by(run_id=run.id, role="trained", reference=False)
    return connection.scalars(mine.order_by(proposals.c.id)).all()


def tables(connection: sa.Connection, kind: str, count: int) -> dict[str, list[dict[str, Any]]]:
    """The results of the latest studies of a kind, by name."""
    query = sa.select(runs.c.name, run_states.c.value).join(run_states)
    latest = query.where(runs.c.kind == kind, run_states.c.part == TABLE)
    found = connection.execute(latest.order_by(runs.c.heartbeat.desc()).limit(count))
    return {name: json.loads(value) for name, value in found}


def every_trial(connection: sa.Connection, run: sa.Row) -> list[dict[str, Any]]:
    columns = trials.c["state", "score", "weights_seed", "data_seed", "message", "metrics"]
    query = _of(
        run, formulas.c.text.label("formula"), proposals.c.reference, answers.c.slot, *columns
    )
    rows = connection.execute(query.order_by(proposals.c.id, trials.c.id))
    return [row._asdict() for row in rows]


def _of(run: sa.Row, *columns: Any) -> sa.Select:
    return sa.select(*columns).select_from(ANSWERED).where(proposals.c.run_id == run.id)
