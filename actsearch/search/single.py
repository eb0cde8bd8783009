"""Train one function once, in this process and without a database."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from actsearch.evaluation.task import Task
from actsearch.records import Outcome, Seeds, Trial
from actsearch.search.resources import Machine, Resources
from actsearch.space.expression import Expression
from actsearch.workers.pool import Finished, Job, Progress


def train_once(
    expression: Expression, task: Task, seed: int, machine: Machine, watch: Callable[[float], None]
) -> tuple[Task, Outcome]:
    resources = Resources(replace(machine, workers=0, checkpoint_seconds=float("inf")), [task])
    task = resources.complete(task)
    with closing(resources.pool()) as pool:
        pool.submit(Job(0, Trial(expression.text, task.recipe(), Seeds(seed, seed))))
        while True:
            for event in pool.poll(1.0):
                if isinstance(event, Finished):
                    return task, event.outcome
                if isinstance(event, Progress):
                    watch(event.done)
