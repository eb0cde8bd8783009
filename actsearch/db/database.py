"""Open a database: safely, in the current format, and with errors that name their cause."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import sqlalchemy as sa

from actsearch.db.schema import REVISION, VERSION_TABLE
from actsearch.errors import ActsearchError, InputError

_BUSY_SECONDS = 600  # a result is worth waiting for
_NETWORK = re.compile(r"nfs|cifs|smb|lustre|gpfs|beegfs|ceph|afs|9p|panfs|weka|virtiofs|fuse\.")


@contextmanager
def open_database(location: str, write: bool = False) -> Iterator[sa.Connection]:
    """`location` is a path or a URL. Only with `write` is a missing database created."""
    url = _url(location)
    path = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
    # Never the URL itself: SQLAlchemy's masking misses a password in the query or after an @.
    name = str(path) if path else f"the {url.get_backend_name()} database"
    if path and not path.is_file() and (not write or path.is_dir() or not path.parent.is_dir()):
        problem = f"cannot create a database file at {name}" if write else f"no database at {name}"
        raise InputError(problem)
    try:
        engine = _sqlite(url, write) if path else sa.create_engine(url, poolclass=sa.NullPool)
    except (ImportError, sa.exc.ArgumentError) as error:
        raise InputError(f"no driver for {name}: {error}") from None
    try:
        with engine.connect() as connection:
            _check_format(connection, name, write)
            if path and write:
                _tune(connection, path)
            yield connection
    except sa.exc.DatabaseError as error:
        raise ActsearchError(f"{name}: {error.orig}") from error
    except sqlite3.Error as error:
        raise ActsearchError(f"{name}: {error}") from error


def is_new(location: str) -> bool:
    url = _url(location)
    return url.get_backend_name() == "sqlite" and not Path(url.database or "").exists()


def _url(location: str) -> sa.URL:
    if "://" not in location:
        return sa.URL.create("sqlite", database=str(Path(location).expanduser()))
    try:
        url = sa.make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("--db is neither a path nor a valid database URL") from None
    if "@" in (url.host or ""):
        raise InputError("write each @ in the database password as %40")
    return url


def _sqlite(url: sa.URL, write: bool) -> sa.Engine:
    # Left to itself, the driver begins no transaction before DDL or a read.
    arguments: dict[str, Any] = {"timeout": _BUSY_SECONDS, "isolation_level": None}
    engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)
    # A writer locks at once: a transaction that has read cannot wait for the lock later.
    begin = "BEGIN IMMEDIATE" if write else "BEGIN"
    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    return engine


def _check_format(connection: sa.Connection, name: str, write: bool) -> None:
    with connection.begin():
        tables = sa.inspect(connection).get_table_names()
        if VERSION_TABLE not in tables and (tables or not write):
            raise InputError(f"{name} is {'not an actsearch database' if tables else 'empty'}")
        query = sa.text(f"SELECT version_num FROM {VERSION_TABLE}")
        revision = connection.scalar(query) if tables else ""
        if revision > REVISION:
            raise InputError(f"{name} was written by a newer actsearch; upgrade to open it")
        if revision != REVISION:
            from actsearch.db.migrate import upgrade

            upgrade(connection)


def _tune(connection: sa.Connection, path: Path) -> None:
    """After migrating: with foreign keys on, rebuilding a table would delete its children."""
    driver: Any = connection.connection.driver_connection
    driver.execute("PRAGMA foreign_keys = ON")
    # With a write-ahead log no reader holds up the driver, but all must share one host's memory.
    if _on_network(path):
        driver.execute("PRAGMA journal_mode = DELETE")
    else:
        driver.execute("PRAGMA journal_mode = WAL")
        driver.execute("PRAGMA synchronous = NORMAL")


def _on_network(path: Path) -> bool:
    place = path.resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if place.is_relative_to(m.mountpoint)]
    mounts.sort(key=lambda mount: len(mount.mountpoint))
    return bool(mounts and _NETWORK.match(mounts[-1].fstype))
