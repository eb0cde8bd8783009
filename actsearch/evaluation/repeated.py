"""A trial that trains several times, so that its score can reward predictions that agree."""

from dataclasses import replace
from functools import partial
from statistics import fmean

from actsearch.evaluation import predictions
from actsearch.evaluation.phases import Phases
from actsearch.records import Context, Diverged, Evaluator, Outcome, Recipe, Scored, Trial

KIND = "repeated"


def repeated(recipe: Recipe, runs: int, weight: float, vary: str) -> Recipe:
    """`weight` is the prediction difference's share of the reward."""
    inner = {"task": recipe.task, "settings": {**recipe.settings, "predicting": True}}
    own = {"runs": runs, "weight": weight, "vary": vary, "minimize": recipe.sign < 0}
    return Recipe(KIND, inner | own)


def evaluate(evaluator: Evaluator, trial: Trial, context: Context) -> Outcome:
    settings, scored = trial.recipe.settings, []
    phases = Phases(context, settings["runs"])
    for run in range(settings["runs"]):
        seeds = trial.seeds.varied(settings["vary"], trial.seeds.weights ^ run << 16)
        single = Trial(trial.formula, Recipe(settings["task"], settings["settings"]), seeds)
        if not isinstance(outcome := phases.run(partial(evaluator.evaluate, single)), Scored):
            return outcome
        scored.append(outcome)

    runs, labels = predictions.unpack([outcome.artifacts for outcome in scored], "validation")
    quality, weight = fmean(outcome.score for outcome in scored), settings["weight"]
    metrics = predictions.differences(runs) | {"quality": quality, "train_s": phases.seconds}
    if any(predictions.is_collapsed(run, labels) for run in runs):
        return Diverged("its predictions are no better than one answer for everything", metrics)
    # Against the spread over examples, so that being unsure of everything earns nothing.
    difference = metrics["delta1"] / max(predictions.spread(runs), 1e-9)
    return replace(
        scored[0],
        score=(1 - weight) * quality - trial.recipe.sign * weight * difference,
        metrics=metrics,
        artifacts={k: v for k, v in scored[0].artifacts.items() if k != "predictions"},
    )
