"""Take hold of a run, which only one driver may have at a time."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa

from actsearch.db import drivers
from actsearch.db.database import is_new, open_database
from actsearch.db.outage import patiently
from actsearch.db.run import RunStore
from actsearch.db.schema import runs
from actsearch.errors import ActsearchError, InputError

_log = logging.getLogger(__name__)


def stored_settings(database: str, name: str, kind: str) -> dict[str, Any]:
    """Empty for a new run. No file is created, so that bad input leaves none behind."""

    def read() -> sa.Row | None:
        with open_database(database, write=True) as connection:
            return connection.execute(sa.select(runs).filter_by(name=name)).first()

    run = None if is_new(database) else patiently(read)
    if run and run.kind != kind:
        raise InputError(f"the name {name!r} is taken by a {run.kind}")
    return run.settings if run else {}


@contextmanager
def claim_run(
    database: str, name: str, kind: str, settings: Mapping[str, Any]
) -> Iterator[RunStore]:
    """Create the run or take it over, and let go of it when the block ends."""
    with open_database(database, write=True) as connection, drivers.new_driver() as driver:
        store = _claim(connection, driver, name, kind, settings)
        try:
            yield store
        except BaseException as error:
            if isinstance(error, ActsearchError):
                store.ending = str(error)
            with suppress(sa.exc.SQLAlchemyError, ActsearchError):  # the first error is the cause
                store.release()
            raise
        store.release()


def _claim(
    connection: sa.Connection, driver: str, name: str, kind: str, settings: Mapping[str, Any]
) -> RunStore:
    query, seen = sa.select(runs).filter_by(name=name), None
    while True:
        values = {"driver": driver, "heartbeat": time.time(), "settings": settings, "ending": None}
        with connection.begin():
            run = connection.execute(query).first()
            if run is None or not drivers.is_alive(run.driver, run.heartbeat):
                new = sa.insert(runs).values(name=name, kind=kind)
                claim = sa.update(runs).filter_by(id=run.id) if run else new
                run = connection.execute(claim.values(values).returning(runs)).one()
                store = RunStore(connection, run.id, driver, run.seconds)
                store.trials.release(run.id)
                return store
        holder = drivers.describe(run.driver)
        # On another host, only its heartbeat tells a live driver from one that was pre-empted.
        if not drivers.is_remote(run.driver) or seen not in (None, run.heartbeat):
            raise InputError(f"{name!r} is already running, in {holder}")
        if seen is None:
            _log.info("Checking whether %s is still running %r", holder, name)
        seen = run.heartbeat
        time.sleep(0.5)
