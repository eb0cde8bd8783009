"""Train one function once, in this process and without a database."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from actsearch.evaluation.recipes import load_settings
from actsearch.evaluation.settings import Settings
from actsearch.records import Outcome, Seeds, Trial
from actsearch.search.resources import Machine, Resources
from actsearch.space.expression import Expression
from actsearch.workers.pool import Finished, Job, Progress


def train_once(
    expression: Expression,
    recipe: str,
    steps: int | None,
    seed: int,
    machine: Machine,
    watch: Callable[[float], None],
) -> tuple[Settings, Outcome]:
    settings = load_settings(recipe, steps)
    resources = Resources(replace(machine, workers=0, checkpoint_seconds=float("inf")), [settings])
    settings = resources.complete(settings)
    with closing(resources.pool()) as pool:
        pool.submit(Job(0, Trial(expression.text, settings.recipe(), Seeds(seed, seed))))
        while True:
            for event in pool.poll(1.0):
                if isinstance(event, Finished):
                    return settings, event.outcome
                if isinstance(event, Progress):
                    watch(event.done)
