"""Statements that are built once: building one takes longer than the database does to run it."""

from functools import cache
from importlib import import_module
from typing import Any

import sqlalchemy as sa


@cache
def _matching(statement: Any, *names: str) -> Any:
    table = statement.table if statement.is_dml else statement.get_final_froms()[0]
    return statement.where(*(table.c[name] == sa.bindparam(f"with_{name}") for name in names))


def execute_where(
    connection: sa.Connection, statement: Any, key: dict[str, Any], **values: Any
) -> Any:
    """Run a constant statement on the rows of its one table that have the `key`."""
    parameters = {f"with_{name}": value for name, value in key.items()}
    return connection.execute(_matching(statement, *key), parameters | values)


def upsert(connection: sa.Connection, table: sa.Table) -> Any:
    """An insert with the `on_conflict_…` methods, which both databases have."""
    return import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)
