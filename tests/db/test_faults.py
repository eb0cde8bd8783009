import sqlite3
import threading
from contextlib import closing

import pytest
import sqlalchemy as sa

from actsearch.db import outage
from actsearch.errors import ActsearchError
from actsearch.search.results import run_status
from tests.fakes import InstantPool, hashed, rows, run_search
from tests.servers import PASSWORD

SCORED = "select count(*) from attempts where result = 'scored'"


def disturbed(at, disturb, workers):
    """A pool during whose trainings, just as some end, something happens to the database."""

    def evaluate(trial):
        if len(pool.trials) in at:
            disturb()
        return hashed(trial)

    pool = InstantPool(evaluate, workers)
    return pool


@pytest.mark.parametrize("workers", [1, 4])
def test_a_server_that_restarts_costs_no_training(postgresql, workers, caplog):
    def restart():
        postgresql.crash()
        threading.Timer(0.5, postgresql.start).start()

    db = postgresql.new_database()
    trials = run_search(disturbed((5, 12), restart, workers), 20, "evolution", db=db).trials
    assert len(trials) == len(set(trials)) == 22
    assert (rows(SCORED, db), run_status(db, "s").trained) == ([(22,)], 20)
    assert workers > 1 or trials == run_search(InstantPool(), 20, "evolution").trials
    assert "Waiting for the PostgreSQL database" in caplog.text
    assert PASSWORD not in caplog.text


def test_a_lock_is_waited_for_but_not_for_ever(monkeypatch):
    monkeypatch.setattr("actsearch.db.sqlite._WRITER_SECONDS", 0.1)
    with closing(sqlite3.connect("t.db", check_same_thread=False)) as other:

        def lock():
            other.execute("begin immediate")
            threading.Timer(1, other.rollback).start()

        assert len(run_search(disturbed([5], lock, 3), 10, "random").trials) == 12
        assert rows(SCORED) == [(12,)]
        monkeypatch.setattr(outage, "MAX_SECONDS", 0.5)
        other.execute("begin immediate")
        with pytest.raises(ActsearchError, match="database is locked"):
            run_search(InstantPool(), 11, "random")


def test_a_full_disk_stops_the_search_which_resumes_once_there_is_room():
    run_search(InstantPool(), 5, "random")

    def cramp(connection, record):
        connection.execute("pragma max_page_count = 1")  # no more pages than it has now

    sa.event.listen(sa.Engine, "connect", cramp)
    try:
        with pytest.raises(ActsearchError, match=r"t\.db: database or disk is full"):
            run_search(InstantPool(), 500, "random")
    finally:
        sa.event.remove(sa.Engine, "connect", cramp)
    kept = rows("select id, score from trials where state = 'scored'")
    run_search(InstantPool(), 200, "random")
    assert set(kept) < set(rows("select id, score from trials"))
    assert rows(SCORED) == [(202,)]


@pytest.mark.parametrize(
    "args",
    [
        "top --db postgresql://tester:s3cret@{place}",
        "top --db postgresql://tester:x@s3cret@{place}",
        "top --db postgresql://tester:x@s3cret/y@{place}",
        "top --db postgresql://tester:x@y:s3cret/z@{place}",
        "top --db postgresql://{place}?user=tester&password=s3cret",
        "top --db postgresql://{place}?user=tester&password=x@s3cret",
        "top --db postgres://tester:s3cret@127.0.0.1:1/none",
        "top --db postgresql+nothing://tester:s3cret@{place}",
        "top --db postgresql:/tester:s3cret@{place}",
        "search --db password=s3cret",
        "top a postgresql://tester:s3cret@{place}",
        "search --dbb=postgresql://tester:s3cret@{place}",
    ],
)
def test_no_error_shows_a_password(args, postgresql, cli):
    place = postgresql.new_database().partition("@")[2]
    assert "s3cret" not in cli.error(*args.format(place=place).split())
