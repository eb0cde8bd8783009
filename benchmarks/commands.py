"""Whole commands, as users run them."""

import json
import subprocess
import sys
import tempfile
import time
from argparse import Namespace

import psutil

from actsearch.evaluation.hardware import allowed_cores
from actsearch.evaluation.recipes import load_settings
from actsearch.report.text import fields
from benchmarks.steps import candidates, race, started

COMMAND = [sys.executable, "-m", "actsearch"]
_PARENT = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(f"{time.perf_counter() - began:.2f} s, {peak // 1000} MB")
"""


def run(*args: object) -> tuple[float, dict]:
    began = time.perf_counter()
    done = subprocess.run([*COMMAND, *map(str, args), "--json"], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return time.perf_counter() - began, json.loads(done.stdout)


def measured(*args: object) -> str:
    """Time and peak memory, through a small parent: a process inherits its parent's peak."""
    done = subprocess.run(
        [sys.executable, "-c", _PARENT, *COMMAND, *map(str, args)], capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout.strip()


def training(args: Namespace, recipe: str) -> list[str]:
    return ["--recipe", recipe, "--device", args.device, *["--data", args.data] * bool(args.data)]


def start_up(args: Namespace) -> None:
    settings, costs = load_settings("paper"), []
    with started(["product"], args) as [product]:
        race([product], "swish", settings, 1)  # a worker's first trial compiles the convolutions
        for formula in candidates(args.candidates, args.seed):
            costs.append(product.set_up(formula, settings).result() - product.time(1).result())
    one_step, trained = run("train", "swish", "--steps", 1, *training(args, "paper"))
    shown = {
        "a new candidate, before its first step": f"{max(costs):.2f} s at worst",
        "`train`, until its child is built": f"{one_step - trained['train_s']:.1f} s, with exiting",
    }
    for threads in sorted({1, allowed_cores()}):
        wall, trained = run("train", "swish", "--threads", threads, *training(args, "quick"))
        shown[f"`train --recipe quick --threads {threads}`"] = (
            f"{wall:.1f} s, at {trained['step_ms']:.1f} ms a step"
        )
    print(fields(shown), end="\n\n", flush=True)


def scaling(args: Namespace) -> None:
    """Random sampling gives every number of workers the same trials."""
    rates = {}
    for workers in sorted({1, allowed_cores()}):
        with tempfile.TemporaryDirectory() as folder:
            search = ["search", "--strategy", "random", "--seed", args.seed, "--db", f"{folder}/db"]
            sizes = [
                "--trials",
                args.trials,
                "--no-early-stop",
                "--workers",
                workers,
                "--threads",
                1,
            ]
            wall, status = run(*search, *sizes, *training(args, "quick"))
        rates[workers] = 3600 * sum(status["counts"].values()) / wall
    shown = {
        f"`search --workers {w}`": f"{r:,.0f} trials/h, {r / rates[1]:.2f}x"
        for w, r in rates.items()
    }
    print(fields(shown), end="\n\n", flush=True)


def memory(args: Namespace) -> None:
    """Resident memory while a search compiles and trains 1,000 short candidates."""
    samples = {}
    with tempfile.TemporaryDirectory() as folder:
        search = ["search", "--recipe=demo", "--steps=2", "--trials=1000", "--workers=1"]
        search += ["--threads=1", f"--device={args.device}", f"--db={folder}/db"]
        driver = psutil.Popen(
            [*COMMAND, *search], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        for line in driver.stderr:  # progress, every ten seconds
            workers = [p for p in driver.children(True) if "Trainer" in " ".join(p.cmdline())]
            if workers and b"/1000 done" in line:
                worker, own = (p.memory_info().rss / 1e6 for p in (workers[0], driver))
                samples[f"after {line.split(b'/')[0].decode()}"] = (
                    f"worker {worker:.0f} MB, driver {own:.0f} MB"
                )
        driver.wait()
    print(fields(samples), end="\n\n", flush=True)
