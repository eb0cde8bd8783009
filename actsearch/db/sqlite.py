"""What is particular to SQLite."""

import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import psutil
import sqlalchemy as sa

# Ctrl-C cannot interrupt these waits. A writer's is short, as a driver tries again anyway.
_WRITER_SECONDS, _READER_SECONDS = 3, 60
_NETWORK = re.compile(r"nfs|cifs|smb|lustre|gpfs|beegfs|ceph|afs|9p|panfs|weka|virtiofs|fuse\.")


def engine(url: sa.URL, write: bool) -> sa.Engine:
    # Left to itself, the driver begins no transaction before DDL or a read.
    arguments = {"timeout": _WRITER_SECONDS if write else _READER_SECONDS, "isolation_level": None}
    created = sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)
    # A writer locks at once: a transaction that has read cannot wait for the lock later.
    begin = "BEGIN IMMEDIATE" if write else "BEGIN"
    sa.event.listen(created, "begin", lambda connection: connection.exec_driver_sql(begin))
    return created


def is_passing(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))


def back_up(connection: sa.Connection, revision: str) -> str:
    """The connection holds the write lock, so another one does the reading."""
    path = _path(connection)
    copy = path.with_name(f"{path.name}.{revision}-{time.strftime('%Y%m%dT%H%M%S')}.bak")
    copy.touch(path.stat().st_mode & 0o777)
    try:
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
    except BaseException:
        copy.unlink()
        raise
    return str(copy)


def prepare_writer(connection: sa.Connection) -> None:
    """After migrating: with foreign keys on, rebuilding a table would delete its children."""
    driver: Any = connection.connection.driver_connection
    driver.execute("PRAGMA foreign_keys = ON")
    # With a write-ahead log no reader holds up the driver, but all must share one host's memory.
    if _on_network(_path(connection)):
        driver.execute("PRAGMA journal_mode = DELETE")
    else:
        driver.execute("PRAGMA journal_mode = WAL")
        driver.execute("PRAGMA synchronous = NORMAL")


def _path(connection: sa.Connection) -> Path:
    return Path(connection.engine.url.database or "")


def _on_network(path: Path) -> bool:
    place = path.resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if place.is_relative_to(m.mountpoint)]
    mounts.sort(key=lambda mount: len(mount.mountpoint))
    return bool(mounts and _NETWORK.match(mounts[-1].fstype))
