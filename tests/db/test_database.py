import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from actsearch.db.database import open_database
from actsearch.db.formulas import FormulaStore
from actsearch.db.migrate import configuration
from actsearch.db.run import claim_run
from actsearch.db.schema import REVISION, VERSION_TABLE, metadata
from actsearch.errors import ActsearchError
from actsearch.records import Diverged, Scored, Seeds
from actsearch.search.results import top
from tests.fakes import RECIPE, InstantPool, rows, run_search


def test_the_migrations_build_the_schema():
    with open_database("t.db", write=True) as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        assert ScriptDirectory.from_config(configuration(connection)).get_heads() == [REVISION]


def make_newer():
    run_search(InstantPool(), 1, "random")
    rows(f"update {VERSION_TABLE} set version_num = '9999'")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Path("t.db").write_text("my notes " * 99), "not a database"),
        (lambda: rows("create table trials (mine)"), "not an actsearch database"),
        (make_newer, "newer actsearch"),
    ],
)
def test_a_file_that_is_not_ours_is_refused_untouched(make, message):
    make()
    before = Path("t.db").read_bytes()
    with pytest.raises(ActsearchError, match=message), open_database("t.db", write=True):
        pass
    assert Path("t.db").read_bytes() == before


@pytest.mark.parametrize("location", ["a b%20?#.db", "sqlite:///url.db"])
def test_paths_and_urls(location):
    run_search(InstantPool(), 2, "random", db=location)
    assert len(top(location, None, 5)) == 4
    assert Path(location.removeprefix("sqlite:///")).is_file()


def test_a_second_driver_is_refused_and_an_outcome_counts_once():
    with claim_run("t.db", "s", "search", {}) as run:
        with pytest.raises(ActsearchError, match=r"already running, in process \d+"):
            run_search(InstantPool(), 1, "random")
        with run.transaction():
            trial = run.trials.create(
                FormulaStore(run.connection).intern("x").id, RECIPE, Seeds(0, 0)
            )
            attempt = run.trials.lease(run.trials.get(trial))
            assert run.trials.lease(run.trials.get(trial)) is None
            run.trials.finish(attempt, Scored(0.5))
            run.trials.finish(attempt, Diverged("late"))
    assert rows("select state, score from trials") == [("scored", 0.5)]


@pytest.mark.parametrize("file_system", ["ext4", "nfs4"])
def test_readers_cost_no_result(file_system, monkeypatch):
    mount = SimpleNamespace(mountpoint="/", fstype=file_system)
    monkeypatch.setattr("psutil.disk_partitions", lambda all: [mount])
    run_search(InstantPool(), 1, "random")
    assert rows("pragma journal_mode") == [("wal" if file_system == "ext4" else "delete",)]
    done, sizes = threading.Event(), []

    def read_in_a_loop():
        while not done.wait(0.01):
            sizes.append(len(top("t.db", "s", 100)))

    with closing(sqlite3.connect("t.db", check_same_thread=False)) as holder:
        holder.executescript("begin; select * from trials;")
        # With the log, the reader holds on throughout. Without, for longer than SQLite would wait.
        release = threading.Timer(6 if file_system == "nfs4" else 600, holder.rollback)
        threads = [release, threading.Thread(target=read_in_a_loop)]
        for thread in threads:
            thread.start()
        try:
            run_search(InstantPool(), 60, "random")
        finally:
            done.set()
            release.cancel()
        threads[1].join()
    assert rows("select count(*) from trials where state = 'scored'") == [(62,)]
    assert sizes
    assert sizes == sorted(sizes)
