"""The `train` command."""

import time
from argparse import Namespace

from actsearch.errors import ActsearchError
from actsearch.evaluation.recipes import Wish, resolve
from actsearch.records import Diverged, Scored
from actsearch.report import text
from actsearch.report.progress import live
from actsearch.search.resources import Machine
from actsearch.search.single import train_once
from actsearch.space.parser import parse


def machine(args: Namespace) -> Machine:
    return Machine(
        args.workers, args.threads, args.device, args.data, args.address, args.checkpoint_every
    )


def wish(args: Namespace, recipe: str | None) -> Wish:
    settings = dict(args.set) | ({"steps": args.steps} if args.steps else {})
    options = args.metric, args.minimize, args.gpus, args.timeout
    return Wish(recipe, args.objective, settings, *options)


def train(args: Namespace) -> tuple[object, str]:
    expression, seed = parse(args.formula), args.seed or 0
    recipe, task = resolve(wish(args, args.recipe))
    wishes = Machine(threads=args.threads, device=args.device, data=args.data)
    began = time.monotonic()

    def watch(done: float) -> None:
        left = (time.monotonic() - began) * (1 - done) / max(done, 1e-3)
        show(f"{done:.0%} done, {text.duration(left)} left", done)

    with live() as show:
        task, outcome = train_once(expression, task, seed, wishes, watch)
    data = {"formula": expression.text, "outcome": outcome.kind, "seed": seed}
    precision = f", in {found}" if (found := task.values().get("precision")) else ""
    shown = {"formula": expression.text, "recipe": f"{recipe}{precision}, seed {seed}"}
    if isinstance(outcome, Scored):
        data |= {
            **outcome.metrics,
            "score": outcome.score,
            **outcome.artifacts,
            "curve": outcome.curve,
        }
        shown["score"] = (
            f"{text.score(outcome.score, task.score_name)} validation {task.score_name}"
        )
        formulas = outcome.artifacts.get("formulas", [])
        for layer, formula in enumerate(formulas, 1):
            shown["learned" + f", layer {layer}" * (len(formulas) > 1)] = formula
    elif isinstance(outcome, Diverged):
        data |= {**outcome.metrics, "score": None, "message": outcome.message}
        shown["diverged"] = outcome.message
    else:
        raise ActsearchError(f"the training failed: {outcome.message}")
    step = f", {data['step_ms']:.1f} ms a step" if data.get("step_ms") else ""
    shown["time"] = f"{data['train_s']:.1f} s{step}"
    return data | {"recipe": task.values()}, text.fields(shown)
