"""One trial of an image recipe: a child, or towers and then an ensemble of children."""

import time
from dataclasses import replace
from functools import partial

from actsearch.evaluation import predictions
from actsearch.evaluation.child import DTYPES, Child, judge
from actsearch.evaluation.data.batches import Images
from actsearch.evaluation.graph import capture
from actsearch.evaluation.models.build import residual_adds
from actsearch.evaluation.phases import Phases
from actsearch.evaluation.settings import Settings
from actsearch.evaluation.tower_pass import TowerPass
from actsearch.evaluation.trainer import train
from actsearch.layers.check import check_kernels
from actsearch.layers.towers import Values, bounds
from actsearch.records import Context, Outcome, Scored, Seeds
from actsearch.space.expression import Expression


def prepare(
    expression: Expression,
    settings: Settings,
    seeds: Seeds,
    images: Images,
    frozen: Values | None = None,
    graph: bool = True,
) -> Child:
    """A child on the fastest path that its device has, with all generated code checked."""
    coarse = check_kernels(
        expression, residual_adds(settings), DTYPES[settings.precision], images.device
    )
    child = Child(expression, settings, seeds, images, frozen, coarse=coarse)
    if graph and images.device.type == "cuda":
        child.captured = capture(child)
    return child


def run(
    expression: Expression, settings: Settings, seeds: Seeds, images: Images, context: Context
) -> Outcome:
    def single(settings: Settings, seeds: Seeds, frozen: Values | None, own: Context) -> Outcome:
        started = time.perf_counter()
        return train(prepare(expression, settings, seeds, images, frozen), own, started)

    def first_pass(own: Context) -> Outcome:
        started = time.perf_counter()
        build = partial(prepare, expression, settings, images=images, frozen={}, graph=False)
        return train(TowerPass(build, seeds, settings), own, started)

    towers = bool(settings.towers and bounds(expression))
    if not towers and settings.ensemble == 1:
        return single(settings, seeds, None, context)

    phases, frozen, learned, members = Phases(context, towers + settings.ensemble), None, {}, []
    if towers:
        if settings.sharing == "channel":  # a channel's value means nothing to other weights
            settings = replace(settings, sharing="layer")
        if not isinstance(outcome := phases.run(first_pass), Scored):
            return outcome
        frozen, learned = (
            outcome.artifacts["parameters"],
            {"formulas": outcome.artifacts["formulas"]},
        )
    for member in range(settings.ensemble):
        own = seeds.varied("weights", seeds.weights ^ member << 24)
        outcome = phases.run(partial(single, replace(settings, predicting=True), own, frozen))
        if not isinstance(outcome, Scored):
            return outcome
        members.append(outcome.artifacts)

    stacked = {split: predictions.unpack(members, split) for split in members[0]["predictions"]}
    splits = {split: (runs.mean(0), labels) for split, (runs, labels) in stacked.items()}
    whole = judge(
        settings, splits, learned | {k: v for k, v in members[0].items() if k != "predictions"}
    )
    return replace(whole, metrics={**whole.metrics, "train_s": phases.seconds})
