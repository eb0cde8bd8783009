import os
import signal
import sys
import time
from pathlib import Path

import pytest
import torch

import actsearch
from actsearch import InputError
from tests.fakes import rows

SMALL = {"units": 1, "strategy": "random", "early_stop": False, "workers": 0, "db": "t.db"}
SCRIPT = """
import torch
from helper import TARGET

def objective(training):
    x = torch.linspace(-2, 2, 9)
    y = training.activation()(x)
    return {"miss": (y - TARGET * x.abs()).abs().mean() * training.settings.get("scale", 1), "n": 9}
"""


@pytest.fixture
def script(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("mine.py").write_text(SCRIPT)
    Path("helper.py").write_text("TARGET = 1")
    yield ["--objective=mine.py:objective", "--metric=miss", "--minimize", "--units=1"]
    sys.modules.pop("helper", None)


def states():
    return dict(rows("select state, count(*) from trials group by 1"))


def test_a_file_is_searched_on_ray_resumed_and_confirmed_under_other_settings(cli, script):
    cli.json("search", *script, "--trials=9", "--workers=1", "--set", "scale=2")
    assert cli.json("search", "--trials=12", "--workers=0")["trained"] == 12
    ranking = cli.json("top")
    assert [e["score"] for e in ranking] == sorted(e["score"] for e in ranking)
    [relu] = (e["score"] for e in ranking if e["formula"] == "relu(x)")
    assert relu == pytest.approx(2 * 5 / 9)
    study = ["reevaluate", "abs(x)", "--search=search", "--top=1", "--baseline=relu", "--workers=0"]
    found = {row["label"]: row for row in cli.json(*study, "--set=scale=9")}
    assert found["relu"]["median"] == pytest.approx(5)
    assert (found["abs(x)"]["median"], found["abs(x)"]["verdict"]) == (0, "better")


def test_no_score_is_reused_after_the_code_has_changed(cli, script):
    search = ["search", *script, "--trials=1", "--strategy=ppo", "--workers=0", "--db=t.db"]
    cli.json(*search)
    Path("mine.py").write_text(f"# A comment.\n{SCRIPT}\ndef unused(): pass")
    cli.json(*search, "--name=same")
    assert states() == {"scored": 3}
    for file, edited in [("helper.py", "TARGET = 2"), ("mine.py", SCRIPT.replace("9)", "7)"))]:
        Path(file).write_text(edited)
        sys.modules.pop("helper")
        assert "objective's code" in cli.error(*search)
        cli.json(*search, f"--name={file}")
    assert states() == {"scored": 9}


def test_a_value_that_a_notebooks_function_reads_is_part_of_its_code():
    names = {"__name__": "__main__", "rate": 1.0}
    exec("def objective(training): return rate", names)
    assert actsearch.run_search(names["objective"], trials=1, **SMALL)[0].score == 1
    names["rate"] = 2.0
    assert actsearch.run_search(names["objective"], name="b", trials=1, **SMALL)[0].score == 2


def test_a_function_call_is_swapped_in_a_model_that_travels_with_the_objective():
    class Model(torch.nn.Module):
        def forward(self, x):
            return torch.relu(x)

    def objective(training):
        x = torch.full((1, 1), -1.0)
        return actsearch.replace_activations(Model(), training.formula, x)(x)

    scores = {e.formula: e.score for e in actsearch.run_search(objective, trials=1, **SMALL)}
    assert scores["x*sigmoid(x)"] == pytest.approx(-0.26894, abs=1e-5)


def test_it_gets_seeds_its_share_of_the_budget_and_a_copy_of_its_settings():
    def objective(training):
        assert training.settings.pop("depth") == [3]
        assert torch.initial_seed() == training.weights_seed == training.data_seed == 7
        return training.budget

    options = SMALL | {"early_stop": True, "settings": {"depth": [3]}}
    actsearch.run_search(objective, trials=9, seed=7, **options)
    assert {score for (score,) in rows("select score from trials")} == {1 / 9, 1 / 3, 1}


@pytest.mark.parametrize(
    ("mishap", "state", "message"),
    [
        (lambda: 1 / 0, "failed", "ZeroDivisionError: division by zero (test_objective.py, line"),
        (sys.exit, "failed", "SystemExit"),
        (lambda: None, "failed", "returned None"),
        (lambda: {"a": 1, "b": 2}, "failed", "choose one as the metric"),
        (lambda: torch.tensor(float("nan")), "diverged", "was nan"),
        (lambda: float("inf"), "diverged", "was inf"),
    ],
)
def test_a_mishap_affects_its_trial_alone(mishap, state, message):
    actsearch.run_search(lambda t: mishap() if t.formula == "relu(x)" else 1, trials=3, **SMALL)
    assert states() == {"scored": 4, state: 1}
    assert message in rows("select message from trials where message is not null")[0][0]


@pytest.mark.parametrize("workers", [0, 1])
def test_an_objective_that_never_returns_is_stopped_and_the_search_goes_on(workers):
    def objective(training):
        while training.formula == "relu(x)":
            time.sleep(3600 if workers else 0.01)
        return 1.0

    actsearch.run_search(objective, trials=3, timeout=2, **SMALL | {"workers": workers})
    assert states() == {"scored": 4, "failed": 1}
    assert "time-out of 2 s" in rows("select message from trials where state = 'failed'")[0][0]


def test_the_checkpoint_folder_comes_back_on_another_worker():
    def objective(training):
        file = training.checkpoint_dir / "deep" / "state"
        if training.formula == "relu(x)" and not file.exists():
            file.parent.mkdir()
            file.write_text("42")
            training.save_checkpoint()
            time.sleep(1)
            os.kill(os.getpid(), signal.SIGKILL)
        return float(file.read_text()) if file.exists() else 0

    [best, *others] = actsearch.run_search(objective, trials=1, **SMALL | {"workers": 1})
    assert (best.formula, best.score, {e.score for e in others}) == ("relu(x)", 42, {0})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gpus": torch.cuda.device_count() + 2}, "GPU"),
        ({"gpus": 1.5}, "whole number"),
        ({"metric": "test_loss"}, "must not steer"),
        ({"settings": {"model": object()}}, "settings are numbers"),
        ({"trails": 3}, "did you mean 'trials'"),
        ({"recipe": "demo"}, "not both"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        actsearch.run_search(lambda training: 1, **SMALL | options)
    assert not Path("t.db").exists()


def test_the_pareto_front_and_an_export_of_learned_values(cli):
    def objective(training):
        layer = training.activation(3)
        for parameter in layer.parameters():
            parameter.data.fill_(0.375)
        return len(training.formula) + 100 * len(list(layer.parameters()))

    best = actsearch.run_search(objective, trials=12, **SMALL)[0]
    front = [e for e in cli.json("top", "--pareto", "--db=t.db") if not e["reference"]]
    assert front[0]["formula"] == best.formula
    assert [e["cost"] for e in front] == sorted({e["cost"] for e in front}, reverse=True)
    cli.text("export", "--search=search", "--learned", "--db=t.db", "-o", "won.py")
    exec(Path("won.py").read_text(), names := {})
    assert {v for p in names["Activation"](2).parameters() for v in p.tolist()} == {0.375}
    assert "is not an export" in cli.error("export", "relu", "-o", "t.db")
