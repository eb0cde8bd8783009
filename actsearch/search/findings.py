"""All that a report shows, from one look at the database."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from actsearch.db import history, queries
from actsearch.db.database import open_database
from actsearch.db.queries import Status
from actsearch.space.node import walk
from actsearch.space.parser import parse

STUDIES = 6  # the latest of each kind
_PERIODS = 8
_PER_PERIOD = 100  # functions whose operators are counted

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Findings:
    status: Status | None  # None where the database holds only studies
    verdicts: dict[str, Rows]
    stability: dict[str, Rows]
    functions: Rows = field(default_factory=list)  # the ranking, with each one's training
    progress: Rows = field(default_factory=list)
    operators: Rows = field(default_factory=list)


def findings(database: str, name: str | None, count: int) -> Findings:
    with open_database(database) as connection:
        verdicts = history.tables(connection, "reevaluation", STUDIES)
        stability = history.tables(connection, "stability", STUDIES)
        if not name and (verdicts or stability) and not queries.has_run(connection, "search"):
            return Findings(None, verdicts, stability)
        run = queries.find_run(connection, name, "search")
        ranking = queries.ranking(connection, run, count)
        details = history.details(connection, run, [entry.formula for entry in ranking])
        return Findings(
            queries.status(connection, run),
            verdicts,
            stability,
            [asdict(entry) | details[entry.formula]._asdict() for entry in ranking],
            _progress(history.spending(connection, run), queries.sign_of(run)),
            _operators(history.trained_formulas(connection, run)),
        )


def trial_rows(database: str, name: str | None) -> Rows:
    """With a column for each metric. In a search, `final` marks the last stage."""
    with open_database(database) as connection:
        run = queries.find_run(connection, name)
        rows = history.every_trial(connection, run)
    for row in rows:
        slot, metrics = row.pop("slot"), row.pop("metrics") or {}
        row |= {"final": not slot} if run.kind == "search" else {"recipe": slot.rsplit(" ", 2)[0]}
        row |= {key: value for key, value in metrics.items() if key not in row}
    return rows


def _progress(spending: Sequence[Any], sign: int) -> Rows:
    """Each new best score, and the end."""
    points: Rows = []
    spent = 0.0
    for seconds, score in spending:
        spent += seconds
        if score is not None and (not points or sign * score > sign * points[-1]["score"]):
            points.append({"minutes": spent / 60, "score": score})
    return [*points, *({**last, "minutes": spent / 60} for last in points[-1:])]


def _operators(texts: Sequence[str]) -> Rows:
    """For each period of the search, the share of its functions that use each operator."""
    rows, ends = [], np.linspace(0, len(texts), min(_PERIODS, 1 + len(texts) // 8) + 1, dtype=int)
    for start, stop in zip(ends[:-1].tolist(), ends[1:].tolist(), strict=True):
        sample = texts[start : stop : 1 + (stop - start) // _PER_PERIOD]
        used = Counter(op for t in sample for op in {n.op for n in walk(parse(t).root) if n.args})
        period = {"start": start, "functions": f"{start + 1:,}–{stop:,}"}
        rows += [period | {"operator": op, "share": n / len(sample)} for op, n in used.items()]
    return rows
