import numpy as np
import pytest
import torch
from sklearn import metrics

import actsearch
from actsearch.controller.strategies import STRATEGIES
from actsearch.evaluation import predictions
from actsearch.search.statistics import compare, jackknife
from tests.fakes import rows

DEMO = ["--recipe=demo", "--steps=30", "--set=model=mlp", "--set=depth=2", "--workers=0"]


def noisy(training):
    """The function's value at 0 sets the noise between runs, and that at -9 a loss of quality."""
    noise, flaw = (abs(training.activation()(torch.tensor(x)).item()) for x in (0.0, -9.0))
    labels = np.arange(300) % 3
    logits = 2 * np.eye(3)[labels] + np.random.default_rng(0).normal(size=(300, 3)) * (1 + flaw)
    logits += np.random.randn(300, 3) * 0.05 / (1 + 4 * noise)
    rows = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    accuracy = (rows.argmax(1) == labels).mean() + 0 * noise
    return {"accuracy": accuracy, "predictions": rows, "labels": labels}


def test_the_differences_by_hand():
    runs = np.array([[[0.8, 0.2], [0.4, 0.6]], [[0.4, 0.6], [0.4, 0.6]]])
    assert predictions.differences(runs) == pytest.approx(
        {
            "delta1": 0.4 / 2,
            "delta2": 0.08**0.5 / 2,
            "relative_delta1": (0.2 / 0.6 + 0.2 / 0.4) / 2,
            "relative_positive": 0.2 / 0.4 / 2,
            "disagreement": 1 / 2,
        }
    )


def test_quality_is_scikit_learns():
    rng = np.random.default_rng(0)
    positive, labels = rng.integers(1, 10, 500) / 10, (rng.random(500) < 0.1).astype(int)
    found = predictions.quality(np.stack([1 - positive, positive], 1), labels)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(labels, positive))
    assert found["loss"] == pytest.approx(metrics.log_loss(labels, positive))


def test_the_jackknifes_intervals_cover():
    rng = np.random.default_rng(0)
    sizes = np.exp(rng.normal(0, 0.3, (300, 8, 1, 1)))  # some runs stray further than others
    studies = rng.dirichlet([9] * 3, (300, 8, 40)) ** sizes
    samples = [jackknife(predictions.differences, runs)["delta1"] for runs in studies]
    truth, intervals = np.mean(samples), [compare(sample, np.zeros(8)) for sample in samples]
    assert 0.85 < np.mean([c.low < truth < c.high for c in intervals]) < 0.995


def test_verdicts_with_a_users_objective():
    formulas = ["smelu(x, 2)", "smelu(x, 2) + min(x, 0)/9", "silu", "sqrt(x)", "1/x"]
    found = actsearch.stability(formulas, objective=noisy, tolerance=0.02, workers=0)
    assert [(row.verdict, row.reason) for row in found] == [
        ("better", ""),
        ("worse", "loses quality"),
        ("no evidence", ""),
        ("worse", "learned nothing"),
        ("worse", "diverged in 8 of 8 trainings"),
        ("no evidence", ""),
    ]
    assert (found[-1].label, found[-1].against, found[0].split) == ("relu", None, "validation")
    low, high = found[0].intervals["change"]
    assert low < found[0].change == pytest.approx(-2 / 3, abs=0.02)
    assert high > found[0].change


@pytest.mark.parametrize(
    ("vary", "weights", "data"),
    [("both", 3, 3), ("weights", 3, 1), ("data", 1, 3), ("nothing", 1, 1)],
)
def test_what_differs_between_runs(cli, vary, weights, data):
    [row] = cli.json("stability", "relu", "--runs=3", f"--vary={vary}", *DEMO, "--db=t.db")
    counted = "count(*), count(distinct weights_seed), count(distinct data_seed)"
    assert rows(f"select {counted} from trials where weights_seed >= 1 << 31") == [
        (3, weights, data)
    ]
    assert (row["disagreement"] > 0) == (row["delta1"] > 0) == (vary != "nothing")
    assert (row["score"] > 0.7, row["split"]) == (True, "test")


def test_a_sweep_of_ensembles_on_a_binary_task(cli):
    command = ["stability", "smelu(x, beta)", "--sweep=beta=0.5,2", "--ensemble=1,3", "--runs=3"]
    command += [*DEMO, "--set=positive=3"]
    found = cli.json(*command)
    assert [row["label"] for row in found] == ["smelu(x, 0.5)", "smelu(x, 2)", "relu"] * 2
    assert {(row["metric"], row["split"]) for row in found} == {("auc", "validation")}
    for single, ensemble in zip(found[:3], found[3:], strict=True):
        assert ensemble["relative_positive"] < single["relative_positive"]
        assert single["score"] == pytest.approx(single["auc"])
    assert "log-loss" in cli.text(*command)
    assert "width must be" in cli.error("stability", "smelu(x, beta)", "--sweep=beta=-1", *DEMO)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_searches_the_piecewise_space_for_reproducibility(cli, strategy):
    options = {"space": "piecewise", "strategy": strategy, "reward": 0.5, "early_stop": False}
    best = actsearch.run_search(noisy, trials=8, workers=0, **options)
    assert all("smelu" in entry.formula for entry in best if not entry.reference)
    front = [entry for entry in cli.json("top", "--pareto") if not entry["reference"]]
    for key in ("quality", "delta1"):
        assert [e[key] for e in front] == sorted((e[key] for e in front), reverse=True)
    assert "Δ₁" in cli.text("top", "--pareto")


@pytest.mark.parametrize("labelled", [True, False])
def test_neither_one_class_for_everything_nor_doubt_about_everything_wins(labelled):
    def objective(training):
        result = noisy(training)
        if training.formula == "relu(x)":
            result["predictions"][:] = [0.8, 0.1, 0.1]
        elif training.formula == "x*sigmoid(x)":
            result["predictions"] = 0.33 + result["predictions"] / 100
        return result if labelled else result | {"labels": None}

    options = {"space": "piecewise", "early_stop": False, "trials": 8, "workers": 0}
    ranking = actsearch.run_search(objective, reward="difference", **options)
    assert not ranking[0].reference
    assert (ranking[-1].formula, ranking[-1].score) == ("relu(x)", None)


def test_a_built_in_recipe_is_searched_for_reproducibility_and_confirmed(cli):
    status = cli.json("search", "--reward=0.3", "--space=piecewise", "--trials=2", *DEMO)
    assert (status["trained"], status["settings"]["metric"]) == (2, "reward")
    assert "reward 0.3, not 1.0" in cli.error("search", "--reward=difference", "--workers=0")
    [best, _] = cli.json("stability", "--top=1", "--runs=2", "--workers=0")
    assert best["formula"] == status["best"]["formula"]


def test_logits_are_not_taken_for_probabilities():
    with pytest.raises(actsearch.errors.ActsearchError, match="give probabilities"):
        actsearch.stability(
            "relu", objective=lambda t: {"score": 1, "predictions": [[3, -1]]}, workers=0
        )
