import json
import os
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch

from actsearch import parse
from tests.fakes import rows, wait_for, write_cifar

LAUNCH = [sys.executable, str(Path(__file__).parents[2] / "launch.py")]
DEMO = ["search", "--recipe", "demo", "--steps", "8", "--threads", "1"]
INLINE = [*DEMO, "--workers", "0"]
HISTORY = (
    "select text, state, score from trials t join formulas f on f.id = formula_id order by t.id"
)


def test_space(cli):
    counted = cli.json("space", "--units", 1)
    assert (counted["spellings"], counted["screened"]["not finite"]) == (6250, 490)
    assert abs(counted["distinct"] - 3630) < 40
    assert cli.json("space", "--units", 2)["distinct"] is None
    assert cli.json("space", "--unary", "x,max(x,0)", "sin", "--binary", "max")["spellings"] == 9


def test_show(cli):
    shown = cli.json("show", "-x^2 + 2*x^2", "--same-as", "-x*-x")
    assert parse(shown["formula"]) == parse("-x^2 + 2*x^2")
    assert (shown["simplified"], shown["derivative"], shown["latex"]) == ("x^2", "2*x", "x^{2}")
    assert shown["same"] is shown["trainable"] is shown["properties"]["even"] is True
    assert cli.json("show", "x/(1+exp(-x))")["equivalents"] == ["silu"]
    assert cli.json("show", "sqrt(x)", "--same-as", "x")["same"] is False
    assert "no: affine" in cli.text("show", "-x")


def test_train(cli):
    trained = cli.json("train", "swish", "--recipe", "demo")
    assert (trained["outcome"], trained["recipe"]["precision"] != "auto") == ("scored", True)
    assert 0.85 < trained["score"] <= 1
    assert trained["train_s"] > trained["step_ms"] / 1000 > 0
    assert cli.json("train", "sqrt(x)", "--recipe", "demo")["outcome"] == "diverged"
    assert "validation accuracy" in cli.text("train", "relu", "--recipe", "demo")


def test_a_search_through_ray_on_cifar_files(cli):
    write_cifar("cifar")
    common = ["--recipe", "quick", "--steps", 3, "--data", "cifar", "--threads", 1]
    status = cli.json(
        "search", "--name", "a", "--trials", 5, "--workers", 2, "--no-early-stop", *common
    )
    assert status == cli.json("status", "a") == cli.json("status")
    assert (status["trained"], status["counts"]["running"]) == (5, 0)
    references = {e["formula"]: e["score"] for e in cli.json("top", "-n", 1) if e["reference"]}
    assert set(references) == {"relu(x)", "x*sigmoid(x)"}
    assert references["relu(x)"] == cli.json("train", "relu", *common)["score"]
    assert cli.json("search", "--name", "a", "--trials", 6, "--workers", 0)["trained"] == 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (["--steps", 9], "steps 8, not 9"),
        (["--recipe", "demo", "--steps", 9], "steps 8, not 9"),
        (["--recipe", "paper"], "dataset digits, not cifar10"),
        (["--units", 3], "units 2, not 3"),
        (["--seed", 1], "seed 0, not 1"),
        (["--strategy", "random"], "strategy guided, not random"),
        (["--binary", "max"], "binary add,"),
    ],
)
def test_resuming_refuses_only_a_conflict(cli, change, message):
    cli.json(*INLINE, "--trials", 1)
    assert message in cli.error("search", "--workers", 0, *change)
    assert cli.json("search", "--workers", 0, "--recipe", "demo")["trained"] == 1


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["show", "sigmiod(x)"], "did you mean 'sigmoid'"),
        (["train", "relu", "--recipe", "papr"], "did you mean 'paper'"),
        (["train", "relu", "--recipe", "no.toml"], "no.toml: No such file"),
        (["search", "--data", "nowhere"], "nowhere does not exist"),
        (["search", "--data", "."], "no CIFAR-10 in ."),
        (["search", "--strategy", "pop"], "unknown strategy"),
        (["search", "--unary", "x,tahn"], "did you mean 'tanh'"),
        (["search", "--trials", "0"], "--trials"),
        (["search", "--workers", "-1"], "--workers"),
        (["search", "--time", "soon"], "--time"),
        (["search", "--units", "99"], "1 to 12 units"),
        ([*DEMO, "--device", f"cuda:{torch.cuda.device_count()}"], "not available"),
        ([*DEMO, "--db", "no/such/folder.db"], "cannot create"),
        (["top"], "no database at actsearch.db"),
        (["status", "--db", "oracle://me:secret@127.0.0.1/x"], "no driver"),
        (["serch"], "invalid choice"),
    ],
)
def test_bad_input_gets_one_line_before_any_worker_starts(cli, args, message, monkeypatch):
    monkeypatch.delattr("actsearch.workers.ray_pool.RayPool.submit")
    error = cli.error(*args)
    assert message in error
    assert "secret" not in error
    assert list(Path().iterdir()) == []


def finished_trials():
    try:
        return rows("select count(*) from trials where state in ('scored', 'diverged')")[0][0]
    except sqlite3.OperationalError:  # no tables yet
        return 0


@pytest.mark.parametrize(
    ("stop", "workers"), [(signal.SIGINT, 1), (signal.SIGTERM, 1), (signal.SIGKILL, 0)]
)
def test_the_same_command_resumes_after_a_signal(cli, stop, workers):
    command = [*DEMO, "--trials", "40", "--workers", str(workers), "--db", "t.db"]
    driver = subprocess.Popen(
        [*LAUNCH, *command],
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: finished_trials() >= 17)
    children = psutil.Process(driver.pid).children(recursive=True)
    os.killpg(driver.pid, stop)  # as a terminal or a scheduler does
    errors = driver.communicate(timeout=120)[1].decode()
    assert "Traceback" not in errors
    assert stop == signal.SIGKILL or "the same command resumes" in errors
    wait_for(lambda: not any(p.is_running() and p.status() != "zombie" for p in children))
    status = cli.json("status", "--db", "t.db")
    assert (status["state"], status["counts"]["running"]) == ("interrupted", 0)
    assert status["trained"] < 40

    assert cli.json(*command)["trained"] == 40
    cli.json(*INLINE, "--trials", 40, "--db", "straight.db")
    assert rows(HISTORY) == rows(HISTORY, "straight.db")


def in_python(code, *prefix):
    done = subprocess.run([*prefix, sys.executable, "-c", code], capture_output=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize(
    ("args", "absent"),
    [
        (["--help"], {"torch", "sympy", "ray", "numpy", "sqlalchemy"}),
        (["top", "--db", "t.db"], {"torch", "sympy", "ray", "numpy", "alembic"}),
        (["status", "--json", "--db", "t.db"], {"torch", "sympy", "ray", "numpy", "alembic"}),
        (["train", "relu", "--recipe", "demo"], {"ray", "sqlalchemy", "gymnasium"}),
    ],
)
def test_commands_import_only_what_they_need(cli, args, absent):
    cli.json(*INLINE, "--trials", 1, "--db", "t.db")
    report = "import atexit, json, sys; atexit.register(lambda: print(json.dumps([*sys.modules])))"
    modules = in_python(f"{report}; from actsearch.cli import main; sys.exit(main({args}))")
    assert absent.isdisjoint(modules)


def test_one_allowed_core_gets_one_thread():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from actsearch.search.resources import Machine, Resources;"
        "both = [Resources(machine, []) for machine in (Machine(), Machine(0, 8))];"
        "print([[r.workers, r.seat.threads] for r in both])"
    )
    assert in_python(code) == [[1, 1], [0, 1]]
