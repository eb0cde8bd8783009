"""Open a database: safely, in the current format, and with errors that name their cause."""

import logging
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import sqlalchemy as sa

from actsearch.db import postgresql, sqlite
from actsearch.db.outage import Unavailable
from actsearch.db.schema import REVISIONS, VERSION_TABLE
from actsearch.errors import ActsearchError, InputError

_BACKENDS = {"sqlite": sqlite, "postgresql": postgresql}

_log = logging.getLogger(__name__)


@contextmanager
def open_database(location: str, write: bool = False) -> Iterator[sa.Connection]:
    """`location` is a path or a URL. Only with `write` is a missing database created."""
    url = _url(location)
    backend = _BACKENDS[url.get_backend_name()]
    path = Path(url.database or "") if backend is sqlite else None
    # Never the URL itself: SQLAlchemy's masking misses a password in the query or after an @.
    name = str(path) if path else "the PostgreSQL database"
    if path and not path.is_file() and (not write or path.is_dir() or not path.parent.is_dir()):
        problem = f"cannot create a database file at {name}" if write else f"no database at {name}"
        raise InputError(problem)
    try:
        engine = backend.engine(url, write)
    except (ImportError, sa.exc.ArgumentError) as error:
        hint = "install actsearch[postgresql]" if isinstance(error, ImportError) else "check --db"
        raise InputError(f"no driver for {name} ({error}): {hint}") from None
    reached = False
    try:
        with engine.connect() as connection:
            reached = True
            if _check_format(connection, name, write) != REVISIONS[-1]:
                _upgrade(backend, url, name)
            if write:
                backend.prepare_writer(connection)
            yield connection
    except (sa.exc.DBAPIError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        message = f"{name}: {' '.join(str(cause).split())}"
        if backend.is_passing(cause) or not (reached or path):
            raise Unavailable(message, reached) from None
        raise ActsearchError(message) from None


def is_new(location: str) -> bool:
    url = _url(location)
    return url.get_backend_name() == "sqlite" and not Path(url.database or "").exists()


def _url(location: str) -> sa.URL:
    if "://" not in location:
        if re.search(r"(^|\s)(password|dbname|host)\s*=|^postgres\w*:|:[^/]*@", location):
            raise InputError("write a server's --db as postgresql://USER@HOST/DATABASE")
        return sa.URL.create("sqlite", database=str(Path(location).expanduser()))
    try:
        url = sa.make_url(re.sub("^postgres://", "postgresql://", location.strip()))
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("--db is neither a path nor a valid database URL") from None
    if url.get_backend_name() not in _BACKENDS:
        raise InputError(f"no driver for {url.get_backend_name()}: use SQLite or PostgreSQL")
    # Or part of the password would be read as the host, and named in an error.
    if url.password and (location.split(":", 2)[2].count("@") > 1 or "password=" in url.password):
        raise InputError("write each @ in the database password as %40")
    return url


def _check_format(connection: sa.Connection, name: str, write: bool) -> str | None:
    with connection.begin():
        return _revision(connection, name, write)


def _revision(connection: sa.Connection, name: str, write: bool) -> str | None:
    """None for an empty database."""
    tables = sa.inspect(connection).get_table_names()
    if VERSION_TABLE not in tables:
        if tables or not write:
            raise InputError(f"{name} is {'not an actsearch database' if tables else 'empty'}")
        return None
    revision = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if revision not in REVISIONS:
        raise InputError(f"{name} was written by a newer actsearch; upgrade to open it")
    return revision


def _upgrade(backend: ModuleType, url: sa.URL, name: str) -> None:
    """In one transaction, so that it happens whole or not at all."""
    from actsearch.db.migrate import upgrade

    with backend.engine(url, write=True).begin() as connection:
        revision = _revision(connection, name, write=True)  # again, now that it cannot change
        if revision in REVISIONS[:-1]:
            copy = backend.back_up(connection, revision)
            _log.info("Upgrading %s; its old form is kept in %s", name, copy)
        upgrade(connection)
