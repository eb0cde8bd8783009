"""What a database says about its runs. This imports neither torch nor Ray."""

from actsearch.db import queries
from actsearch.db.database import open_database
from actsearch.db.queries import Ranked, Status


def run_status(database: str, name: str | None) -> Status:
    with open_database(database) as connection:
        return queries.status(connection, queries.find_run(connection, name))


def top(database: str, name: str | None, count: int) -> list[Ranked]:
    with open_database(database) as connection:
        return queries.ranking(connection, queries.find_run(connection, name, "search"), count)
