"""Cheap evaluators, a pool without threads, and a small CIFAR to put on disk."""

import io
import os
import pickle
import signal
import sqlite3
import tarfile
import time
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import psycopg

from actsearch.controller.protocol import Brief
from actsearch.controller.strategies import create_controller
from actsearch.records import Recipe, Scored, Seeds, Trial
from actsearch.search.driver import drive
from actsearch.search.loop import Course, Search
from actsearch.space.grammar import UnitSpace
from actsearch.workers.pool import Finished

RECIPE = Recipe("fake", {})


def hashed(trial):
    return Scored(zlib.crc32(trial.formula.encode()) / 2**32)


def stages_of(*steps):
    return [Recipe("fake", {"steps": length}) for length in steps]


class Slow:
    def __init__(self, seconds):
        self.seconds = seconds

    def evaluate(self, trial, context):
        time.sleep(self.seconds)
        return hashed(trial)


class InstantPool:
    """Answers at once. With several workers, newest first, and the oldest only if waited for."""

    def __init__(self, evaluate=hashed, capacity=1):
        self.evaluate, self.capacity, self.trials, self._jobs = evaluate, capacity, [], []

    @property
    def formulas(self):
        return [trial.formula for trial in self.trials]

    def submit(self, job):
        assert len(self._jobs) < self.capacity
        self._jobs.append(job)

    def poll(self, timeout):
        if len(self._jobs) <= (self.capacity > 1 and not timeout):
            return []
        job = self._jobs.pop()
        outcome = self.evaluate(job.trial)
        self.trials.append(job.trial)
        return [Finished(job.id, outcome)]

    def workers(self):
        return []

    def close(self):
        pass


def run_search(
    pool,
    trials,
    strategy="ppo",
    space=None,
    name="s",
    seed=0,
    db="t.db",
    symmetric=False,
    stages=(RECIPE,),
    starts=(),
    **options,
):
    """`strategy` is a name or a controller."""
    brief = Brief(space or UnitSpace(2), seed, symmetric, starts)
    named = isinstance(strategy, str)

    def work(runner):
        controller = create_controller(strategy, brief) if named else strategy
        Search(runner, controller, brief, Course(stages)).run(trials, **options)

    drive(db, name, "search", {"metric": "accuracy"}, pool, work)
    return pool


def rows(query, db="t.db"):
    opened = psycopg.connect(db) if "://" in db else sqlite3.connect(db, timeout=60)
    with closing(opened) as connection, connection:
        cursor = connection.execute(query)
        return cursor.fetchall() if cursor.description else []


def wait_for(condition, seconds=120):
    began = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, "the condition never came true"
        time.sleep(min(0.02 + waited / 10, 0.3))
    return result


def order(command):
    return Trial(command, RECIPE, Seeds(0, 0))


class Obedient:
    """Does what the trial's formula says. With `mishap`, does that to the first real formula."""

    def __init__(self, mishap=None, marker=None):
        self.mishap, self.marker = mishap, marker and Path(marker)

    def evaluate(self, trial, context):
        command = trial.formula
        if self.mishap and not self.marker.exists():
            self.marker.write_text(str(os.getpid()))
            command = self.mishap
        match command:
            case "raise":
                raise KeyError("no such thing")
            case "memory":
                raise MemoryError
            case "die":
                os.kill(os.getpid(), signal.SIGKILL)
            case "freeze":
                os.kill(os.getpid(), signal.SIGSTOP)
            case "pid":
                return Scored(os.getpid())
            case "data":
                return Scored(float(context.fetch("hash")["values"].sum()))
            case "checkpoint":
                context.save_checkpoint((context.load_checkpoint() or b"") + b"+")
            case "forever":
                while True:
                    context.report(0.5)
                    time.sleep(0.01)
        return hashed(trial)


def write_cifar(folder, version="bin", classes=10, per_batch=20):
    """Returns the batches' folder, and the training pixels and labels."""
    rng = np.random.default_rng(0)
    ten = classes == 10
    names = [*(f"data_batch_{i}" for i in range(1, 6)), "test_batch"] if ten else ["train", "test"]
    suffix = {"bin": "binary", "py": "python"}[version]
    batches = Path(folder, f"cifar-10-batches-{version}" if ten else f"cifar-100-{suffix}")
    batches.mkdir(parents=True)
    written = []
    for name in names:
        pixels = rng.integers(256, size=(per_batch, 3072), dtype=np.uint8)
        labels = (classes - 1 - np.arange(per_batch) % classes).astype(np.uint8)
        written.append((pixels, labels))
        if version == "bin":
            coarse = [] if ten else [labels[:, None] // 5]
            np.hstack([*coarse, labels[:, None], pixels]).tofile(batches / f"{name}.bin")
        else:
            batch = {b"data": pixels, b"labels" if ten else b"fine_labels": labels.tolist()}
            # Python 2 wrote the real ones, when NumPy's core had another name.
            content = pickle.dumps(batch, protocol=2).replace(b"numpy._core", b"numpy.core")
            (batches / name).write_bytes(content)
    return batches, *(np.concatenate(part) for part in zip(*written[:-1], strict=True))


def archive_of(folder):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.add(folder, folder.name)
    return buffer.getvalue()
