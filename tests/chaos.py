"""Kill workers, a node and the driver at random, and check what the database holds afterwards.

python -m tests.chaos runs the long version, on both databases.
"""

import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from actsearch.controller.evolution import Evolution
from actsearch.controller.protocol import Brief
from actsearch.db.database import open_database
from actsearch.search.driver import drive
from actsearch.search.loop import Course, Search
from actsearch.search.results import run_status
from actsearch.space.grammar import UnitSpace
from actsearch.workers.cluster import Seat
from actsearch.workers.pool import Equipment
from actsearch.workers.ray_pool import RayPool
from actsearch.workers.session import ray_session
from tests.fakes import Slow, hashed, order, rows, stages_of, wait_for
from tests.servers import Cluster, PostgreSQL

BUSY = "ray::Trainer.run"
RESULTS = """select t.id, text, score from trials t join formulas f on f.id = formula_id
    where state in ('scored', 'diverged')"""


class Unpunished(Evolution):
    def observe(self, observation):
        assert observation.cached or observation.score is not None  # nothing here diverges
        super().observe(observation)


def search(address, db, trials):
    brief, course = Brief(UnitSpace(2)), Course(stages_of(1, 3))
    with ray_session(address):
        pool = RayPool(Equipment(Slow(0.3), {}), Seat(), None)

        def work(runner):
            Search(runner, Unpunished(brief), brief, course).run(trials)

        drive(db, "chaos", "search", {}, pool, work)


def start_driver(cluster, db, trials):
    code = f"from tests.chaos import search; search({cluster.address!r}, {db!r}, {trials})"
    return subprocess.Popen([sys.executable, "-c", code], env=cluster.env)


def chaos(db, victims, seed):
    """Each kill waits for a new result, so that the search has recovered from the last one."""
    rng, committed = random.Random(seed), set()
    with open_database(db, write=True), Cluster(head_cpus=2) as cluster:
        node, driver = cluster.add_node(2), start_driver(cluster, db, 10**6)
        cluster.callback(lambda: driver.kill())

        def progressed():
            assert driver.poll() is None
            return set(rows(RESULTS, db)) - committed

        for victim in victims:
            committed |= wait_for(progressed)
            wait_for(lambda node=node: cluster.workers(node, BUSY))  # it has followed the nodes
            time.sleep(rng.random() / 2)
            committed |= progressed()
            if victim == "worker":
                with suppress(psutil.NoSuchProcess):
                    rng.choice(wait_for(lambda: cluster.workers(title=BUSY))).kill()
            elif victim == "node":
                cluster.kill_node(node)
                node = cluster.add_node(2)
            else:
                driver.kill()
                driver.wait()
                driver = start_driver(cluster, db, 10**6)
        committed |= wait_for(progressed)
        driver.kill()
        driver.wait()
        budget = run_status(db, "chaos").trained + 20
        driver = start_driver(cluster, db, budget)
        assert driver.wait(120) == 0
        wait_for(lambda: not cluster.workers())

    status, results = run_status(db, "chaos"), set(rows(RESULTS, db))
    assert committed <= results
    assert all(score == hashed(order(text)).score for _, text, score in results)
    once = rows("select trial_id from attempts where result = 'scored' order by 1", db)
    assert once == sorted((trial,) for trial, _, _ in results)
    assert (status.trained, sum(status.counts.values())) == (budget, len(results))
    return dict(rows("select result, count(*) from attempts group by 1", db))


if __name__ == "__main__":
    with PostgreSQL() as server, tempfile.TemporaryDirectory() as folder:
        for seed, url in enumerate([str(Path(folder, "chaos.db")), server.new_database()]):
            kills = random.Random(seed).choices(["worker", "node", "driver"], [6, 2, 2], k=100)
            print(["SQLite", "PostgreSQL"][seed], dict(Counter(kills)), chaos(url, kills, seed))
