import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from actsearch.db.database import open_database
from actsearch.db.schema import VERSION_TABLE
from actsearch.errors import ActsearchError
from actsearch.search.results import top
from tests.fakes import InstantPool, rows, run_search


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
