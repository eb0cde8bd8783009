"""`formats` holds a file that each format's release wrote: a search `old`, and its verdict."""

import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command

from actsearch.db.migrate import configuration
from actsearch.db.schema import REVISIONS, VERSION_TABLE, metadata
from actsearch.search.results import top
from tests.fakes import rows

FORMATS = Path(__file__).parent / "formats"


def contents(url, schema=None):
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        (found := sa.MetaData()).reflect(connection, schema)
        return {
            table.name: sorted(map(dict, connection.execute(table.select()).mappings()), key=repr)
            for table in found.tables.values()
        }


def install(revision, db):
    """Returns the database's URL for SQLAlchemy."""
    shutil.copy(FORMATS / f"{revision}.db", "t.db")
    if "://" not in db:
        return "sqlite:///t.db"
    old = contents("sqlite:///t.db")
    with sa.create_engine(db, poolclass=sa.NullPool).begin() as connection:
        command.upgrade(configuration(connection), revision)
        (found := sa.MetaData()).reflect(connection)
        for table in (t for t in found.sorted_tables if t.name != VERSION_TABLE and old[t.name]):
            connection.execute(table.insert(), old[table.name])
            if "id" in table.c:
                last = max(row["id"] for row in old[table.name])
                connection.execute(sa.select(sa.func.setval(f"{table.name}_id_seq", last)))
    return db


def backups(db):
    if "://" not in db:
        return [contents(f"sqlite:///{path}") for path in Path().glob("t.db.*.bak")]
    schemas = rows("select nspname from pg_namespace where nspname ~ '^actsearch_'", db)
    return [contents(db, schema) for (schema,) in schemas]


def within(old, new):
    return all(within(v, new[k]) for k, v in old.items()) if isinstance(old, dict) else old == new


@pytest.mark.parametrize("revision", REVISIONS)
def test_each_format_is_backed_up_opens_whole_and_resumes(revision, db, cli):
    url = install(revision, db)
    before = contents(url)
    best = cli.json("top", "old", "--db", db)
    assert backups(db) == [before] * (revision != REVISIONS[-1])
    after = contents(url)
    for name in metadata.tables.keys() & before.keys():
        assert len(after[name]) == len(before[name])
        assert all(any(within(old, new) for new in after[name]) for old in before[name])
    status = cli.json("search", "--name=old", "--trials=14", "--workers=0", "--db", db)
    assert status["trained"] == 14
    assert 0 < len(rows("select * from trials", db)) - len(before["trials"]) <= 2
    assert {e["formula"] for e in best} <= {e.formula for e in top(db, "old", 99)}


def test_a_migration_that_fails_changes_nothing(db, monkeypatch):
    before = contents(url := install(REVISIONS[0], db))
    monkeypatch.setattr("alembic.op.execute", lambda statement: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        top(db, "old", 1)
    assert contents(url) == before
