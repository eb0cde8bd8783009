"""The `train` command."""

import time
from argparse import Namespace
from dataclasses import asdict

from actsearch.cli.progress import live
from actsearch.errors import ActsearchError
from actsearch.evaluation.recipes import DEFAULT_RECIPE
from actsearch.records import Diverged, Scored
from actsearch.report import text
from actsearch.search.resources import Machine
from actsearch.search.single import train_once
from actsearch.space.parser import parse


def machine(args: Namespace) -> Machine:
    return Machine(
        args.workers, args.threads, args.device, args.data, args.address, args.checkpoint_every
    )


def train(args: Namespace) -> tuple[object, str]:
    expression, recipe, seed = parse(args.formula), args.recipe or DEFAULT_RECIPE, args.seed or 0
    wishes = Machine(threads=args.threads, device=args.device, data=args.data)
    began = time.monotonic()

    def watch(done: float) -> None:
        left = (time.monotonic() - began) * (1 - done) / done
        show(f"{done:.0%} done, {text.duration(left)} left", done)

    with live() as show:
        settings, outcome = train_once(expression, recipe, args.steps, seed, wishes, watch)
    data = {"formula": expression.text, "outcome": outcome.kind, "seed": seed}
    shown = {
        "formula": expression.text,
        "recipe": f"{recipe}, in {settings.precision}, seed {seed}",
    }
    if isinstance(outcome, Scored):
        data |= {
            "score": outcome.score,
            **outcome.metrics,
            **outcome.artifacts,
            "curve": outcome.curve,
        }
        shown["score"] = f"{text.percent(outcome.score)} validation accuracy"
    elif isinstance(outcome, Diverged):
        data |= {"score": None, "message": outcome.message, **outcome.metrics}
        shown["diverged"] = outcome.message
    else:
        raise ActsearchError(f"the training failed: {outcome.message}")
    shown["time"] = f"{data['train_s']:.1f} s, {data['step_ms']:.1f} ms a step"
    return data | {"recipe": asdict(settings)}, text.fields(shown)
