"""What holds on SQLite and on PostgreSQL alike."""

import threading
import time

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from actsearch.db import drivers
from actsearch.db.claim import claim_run
from actsearch.db.database import open_database
from actsearch.db.formulas import FormulaStore
from actsearch.db.migrate import configuration
from actsearch.db.schema import REVISIONS, VERSION_TABLE, metadata
from actsearch.errors import ActsearchError
from actsearch.records import Diverged, Failed, Scored, Seeds
from actsearch.search.findings import findings
from actsearch.search.results import run_status, top
from tests.fakes import RECIPE, InstantPool, hashed, rows, run_search, stages_of


def test_the_migrations_build_the_schema(db):
    with open_database(db, write=True) as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        scripts = ScriptDirectory.from_config(configuration(connection)).walk_revisions()
        assert [script.revision for script in scripts] == list(reversed(REVISIONS))


def mixed(trial):
    score = hashed(trial).score
    return Diverged("nan") if score < 0.3 or trial.formula == "relu(x)" else Scored(score - 0.6)


def test_a_resumed_search_with_stages_gives_what_a_plain_file_does(db):
    options = {"strategy": "guided", "stages": stages_of(1, 3, 9), "seed": 2**31 - 1}
    straight = run_search(InstantPool(mixed), 25, db="plain.db", **options).trials
    pool = run_search(InstantPool(mixed), 11, db=db, **options)
    resumed = run_search(pool, 25, db=db, **options).trials  # with the leaders at the first stop
    assert set(straight) <= set(resumed)
    assert len(resumed) <= len(straight) + 2
    assert top(db, "s", 2) == top("plain.db", "s", 2)
    assert top(db, "s", 99)[-1].score is None
    mine, plain = (vars(run_status(place, "s")) | {"seconds": 0} for place in (db, "plain.db"))
    assert mine == plain


def test_reevaluate_stores_its_large_seeds(db, cli):
    command = ["reevaluate", "silu", "--baseline=relu", "--recipe=demo", "--steps=2", "--seeds=2"]
    assert len(cli.json(*command, "--workers=0", "--db", db)) == 2
    assert cli.json(*command, "--workers=0", "--db", db, "--dry-run")["trainings"] == 0


def test_any_text_is_stored_as_text(db, caplog):
    caplog.set_level("ERROR", "actsearch")  # pytest cannot report a log with a lone surrogate
    name, message = "'; drop table runs; -- %s :x é", "a\0b \ud800 100%"
    pool = InstantPool(lambda t: Failed(message) if t.formula == "relu(x)" else hashed(t))
    run_search(pool, 2, "random", name=name, db=db)
    assert run_status(db, name).errors == ["a b ? 100%"]


def test_a_second_driver_is_refused_and_an_outcome_counts_once(db):
    with claim_run(db, "s", "search", {}) as run:
        with pytest.raises(ActsearchError, match=r"already running, in process \d+"):
            run_search(InstantPool(), 1, "random", db=db)
        with run.transaction():
            formula = FormulaStore(run.connection).intern("x")
            trial = run.trials.create(formula.id, RECIPE, Seeds(0, 0))
            assert run.trials.lease(trial)[1:] == ("x", None)
            assert run.trials.lease(trial) is None
            run.trials.save_checkpoint(trial, bytes(range(256)))
    with claim_run(db, "s", "search", {}) as run, run.transaction():
        attempt, _, checkpoint = run.trials.lease(trial)
        assert checkpoint == bytes(range(256))
        assert run.trials.finish(attempt, Scored(0.5)).score == 0.5
        assert run.trials.finish(attempt, Diverged("late")) is None
        assert run.trials.lease(trial) is None
    assert rows("select state, score from trials", db) == [("scored", 0.5)]
    assert rows("select * from checkpoints", db) == []


def test_a_driver_on_another_host_is_known_by_its_heartbeat(db, monkeypatch):
    run_search(InstantPool(), 1, "random", db=db)
    rows(f"update runs set driver = '7 0 elsewhere', heartbeat = {time.time()}", db)
    beat = threading.Timer(2, rows, ["update runs set heartbeat = heartbeat + 1", db])
    beat.start()
    with pytest.raises(ActsearchError, match="already running, in process 7 on elsewhere"):
        run_search(InstantPool(), 2, "random", db=db)
    beat.join()
    monkeypatch.setattr(drivers, "LEASE_SECONDS", 3)  # now it has been pre-empted
    assert len(run_search(InstantPool(), 2, "random", db=db).trials) == 1


def test_a_driver_that_was_replaced_stops(db, monkeypatch):
    monkeypatch.setattr(drivers, "HEARTBEAT_SECONDS", 0)

    def usurp(snapshot):
        rows("update runs set driver = '7 0 elsewhere'", db)

    with pytest.raises(ActsearchError, match="taken over"):
        run_search(InstantPool(), 9, "random", db=db, watch=usurp)
    assert rows("select driver from runs", db) == [("7 0 elsewhere",)]


def test_searches_side_by_side_share_their_trainings(db):
    pools = [InstantPool(capacity=2) for _ in range(3)]
    threads = [
        threading.Thread(target=run_search, args=(pool, 30, "random", None, f"s{i}", 0, db))
        for i, pool in enumerate(pools)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [run_status(db, f"s{i}").trained for i in range(3)] == [30] * 3
    assert sum(len(pool.trials) for pool in pools) == 32


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (f"update {VERSION_TABLE} set version_num = '9999'", "newer actsearch"),
        (f"alter table {VERSION_TABLE} rename to theirs", "not an actsearch database"),
    ],
)
def test_a_database_that_is_not_ours_is_refused(db, change, message):
    run_search(InstantPool(), 1, "random", db=db)
    rows(change, db)
    before = rows("select * from runs", db)
    with pytest.raises(ActsearchError, match=message):
        run_search(InstantPool(), 2, "random", db=db)
    assert rows("select * from runs", db) == before


def test_the_pause_before_a_resume_is_not_compute(db):
    def stop(trial):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_search(InstantPool(stop), 3, "random", db=db)
    rows("update attempts set started = started - 86400", db)
    run_search(InstantPool(), 3, "random", db=db)
    assert 0 < findings(db, "s", 1).progress[-1]["minutes"] < 60
