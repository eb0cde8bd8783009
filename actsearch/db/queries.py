"""Read a run's progress and ranking. These never block its driver."""

from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from actsearch.db import drivers
from actsearch.db.schema import answers, attempts, formulas, proposals, runs, trials
from actsearch.db.trials import FINAL
from actsearch.errors import InputError, unknown
from actsearch.records import Recipe

_STATES = ("scored", "diverged", "failed", "lost", "running", "pending")
ANSWERED = (
    proposals.join(answers, answers.c.proposal_id == proposals.c.id)
    .join(trials, trials.c.id == answers.c.trial_id)
    .join(formulas, formulas.c.id == proposals.c.formula_id)
)


@dataclass(frozen=True)
class Ranked:
    rank: int
    formula: str
    score: float | None  # None for a reference that diverged
    reference: bool


@dataclass(frozen=True)
class Status:
    name: str
    kind: str
    state: str  # "running", or why it stopped
    driver: str | None
    settings: dict[str, Any]
    seconds: float
    trained: int  # distinct candidates that scored or diverged, without the references
    stopped: int  # of those, the ones that scored but have not earned the next stage
    counts: dict[str, int]  # trials by state, with the references'
    proposed: int
    screened: int
    retries: int
    errors: list[str]  # the latest first
    best: Ranked | None
    workers: list[dict[str, Any]]  # host, pid, card, formula and load


def has_run(connection: sa.Connection, kind: str) -> bool:
    return connection.scalar(sa.select(runs.c.id).filter_by(kind=kind).limit(1)) is not None


def find_run(connection: sa.Connection, name: str | None, kind: str | None = None) -> sa.Row:
    """By name, or else the one that was last active."""
    query = sa.select(runs).order_by(runs.c.heartbeat.desc())
    found = connection.execute(query.filter_by(kind=kind) if kind else query).all()
    if not found:
        raise InputError(f"the database has no {kind or 'run'} yet")
    for run in found:
        if name in (None, run.name):
            return run
    raise unknown(kind or "run", str(name), [run.name for run in found])


def ranking(connection: sa.Connection, run: sa.Row, count: int) -> list[Ranked]:
    """The `count` best candidates, and the references wherever they rank, at the last stage."""
    listed, candidates = _leaders(connection, run, count)
    places = [entry.rank for entry in listed if not entry.reference]
    if len(places) < count or not (behind := listed[max(places, default=0) :]):
        return listed
    sign, merit = sign_of(run), sign_of(run) * trials.c.score
    better = (sa.true() if e.score is None else merit > sign * e.score for e in behind)
    totals = candidates.with_only_columns(*(sa.func.count().filter(b) for b in better))
    moved = zip(behind, connection.execute(totals.order_by(None)).one(), strict=True)
    return listed[: -len(behind)] + [replace(e, rank=e.rank + n - count) for e, n in moved]


def _leaders(connection: sa.Connection, run: sa.Row, count: int) -> tuple[list[Ranked], sa.Select]:
    """The ranking as if there were no other candidates, and the query for all of them."""
    sign, results = sign_of(run), _results(run)
    references = connection.execute(
        results.where(proposals.c.reference, trials.c.state.in_(FINAL))
    ).all()
    spellings = sa.select(formulas.c.id).where(
        formulas.c.function_id.in_([row.function_id for row in references])
    )
    candidates = results.where(
        ~proposals.c.reference, trials.c.state == "scored", proposals.c.formula_id.not_in(spellings)
    )
    # A reference comes first among equal scores: a candidate has to beat it.
    listed = [(row, True) for row in references]
    listed += [(row, False) for row in connection.execute(candidates.limit(count))]
    listed.sort(key=lambda pair: (pair[0].score is None, -sign * (pair[0].score or 0)))
    ranked = [Ranked(n, row.text, row.score, kind) for n, (row, kind) in enumerate(listed, 1)]
    return ranked, candidates


def measured(connection: sa.Connection, run: sa.Row) -> list[tuple[Ranked, dict[str, float]]]:
    """Every function that scored at the last stage, with its metrics."""
    query = _results(run).add_columns(proposals.c.reference, trials.c.metrics)
    first: dict[int, sa.Row] = {}  # of equal scores the reference, which was proposed first
    for row in connection.execute(query.where(trials.c.state == "scored")):
        first.setdefault(row.function_id, row)
    ranked = enumerate(first.values(), 1)
    return [(Ranked(rank, r.text, r.score, r.reference), r.metrics) for rank, r in ranked]


def sign_of(run: sa.Row) -> int:
    return Recipe("", run.settings.get("resolved", {})).sign


def _results(run: sa.Row) -> sa.Select:
    return (
        sa.select(formulas.c.text, trials.c.score, formulas.c.function_id)
        .select_from(ANSWERED)
        .where(proposals.c.run_id == run.id, answers.c.slot == "")
        .order_by((sign_of(run) * trials.c.score).desc().nulls_last(), proposals.c.id)
    )


def artifacts(connection: sa.Connection, run: sa.Row, formula: str) -> dict[str, Any]:
    """Of the formula's full training in a search; empty if this spelling has had none."""
    query = sa.select(trials.c.artifacts).select_from(ANSWERED)
    own = trials.c.formula_id == formulas.c.id, formulas.c.text == formula
    return (
        connection.scalar(query.where(proposals.c.run_id == run.id, answers.c.slot == "", *own))
        or {}
    )


def status(connection: sa.Connection, run: sa.Row) -> Status:
    full, state = answers.alias(), trials.c.state
    tallies = sa.select(
        sa.func.count(formulas.c.function_id.distinct()).filter(
            ~proposals.c.reference, state.in_(FINAL)
        ),
        sa.func.count().filter(
            answers.c.slot == sa.cast(proposals.c.stage, sa.Text),
            proposals.c.settled,
            state == "scored",
            ~sa.exists().where(full.c.proposal_id == proposals.c.id, full.c.slot == ""),
        ),
        *(sa.func.count(trials.c.id.distinct()).filter(state == name) for name in _STATES),
    )
    trained, stopped, *by_state = connection.execute(
        tallies.select_from(ANSWERED).where(proposals.c.run_id == run.id)
    ).one()
    counts = dict(zip(_STATES, by_state, strict=True))
    if not (alive := drivers.is_alive(run.driver, run.heartbeat)):
        counts |= {"running": 0, "pending": counts["pending"] + counts["running"]}
    by_role = (
        sa.select(proposals.c.role, sa.func.sum(proposals.c.times))
        .filter_by(run_id=run.id, reference=False)
        .group_by(proposals.c.role)
    )
    proposed = {role: int(times) for role, times in connection.execute(by_role)}
    mishaps = connection.execute(
        sa.select(attempts.c.result, attempts.c.message, sa.func.count().label("times"))
        .where(attempts.c.run_id == run.id, attempts.c.result.in_(("lost", "failed")))
        .group_by(attempts.c.result, attempts.c.message)
        .order_by(sa.func.max(attempts.c.id).desc())
    ).all()
    leaders = _leaders(connection, run, 1)[0] if run.kind == "search" else []
    return Status(
        name=run.name,
        kind=run.kind,
        state="running" if alive else run.ending or "interrupted",
        driver=drivers.describe(run.driver) if alive else None,
        settings=run.settings,
        seconds=round(run.seconds, 1),
        trained=trained,
        stopped=stopped,
        counts=counts,
        proposed=sum(proposed.values()),
        screened=proposed.get("screened", 0),
        retries=sum(row.times for row in mishaps if row.result == "lost"),
        errors=list(dict.fromkeys(row.message for row in mishaps))[:3],
        best=next((entry for entry in leaders if not entry.reference), None),
        workers=(alive and run.workers) or [],
    )
