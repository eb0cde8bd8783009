"""What a database says about its runs. This imports neither torch nor Ray."""

from typing import Any

from actsearch.db import queries
from actsearch.db.database import open_database
from actsearch.db.queries import Ranked, Status
from actsearch.errors import InputError


def run_status(database: str, name: str | None) -> Status:
    with open_database(database) as connection:
        return queries.status(connection, queries.find_run(connection, name))


def top(database: str, name: str | None, count: int) -> list[Ranked]:
    with open_database(database) as connection:
        return queries.ranking(connection, queries.find_run(connection, name, "search"), count)


def finalists(database: str, name: str | None, count: int) -> tuple[list[str], dict[str, Any]]:
    """A search's best formulas, without the references, and its settings."""
    with open_database(database) as connection:
        run = queries.find_run(connection, name, "search")
        best = [e.formula for e in queries.ranking(connection, run, count) if not e.reference]
    if not best:
        raise InputError(f"the search {run.name!r} has no scored candidate yet")
    return best, run.settings


def score_name(database: str, name: str | None) -> str:
    with open_database(database) as connection:
        return queries.find_run(connection, name, "search").settings["metric"]


def learned(database: str, name: str | None, formula: str) -> dict[str, list[float]]:
    """For each parameter, its median at each site after the search's training."""
    with open_database(database) as connection:
        run = queries.find_run(connection, name, "search")
        if values := queries.artifacts(connection, run, formula).get("parameters"):
            return values
    raise InputError(f"the search {run.name!r} has no learned values for {formula}")
