"""Replay every strategy on a recorded table: python -m benchmarks.strategies TABLE.csv"""

import argparse
import statistics
from dataclasses import replace
from functools import partial

import torch

from actsearch.controller.protocol import Brief
from actsearch.controller.strategies import create_controller
from actsearch.report import text
from actsearch.search.replay import Repeat, replay
from actsearch.search.table import Entry, Table
from actsearch.space.grammar import UnitSpace
from benchmarks.rivals import TPE, Neighbours

BRIEF = Brief(UnitSpace(1), symmetric=True)
CONTROLLERS = {
    **{name: partial(create_controller, name) for name in ("guided", "evolution", "ppo", "random")},
    "Optuna's TPE": TPE,
    "nearest neighbours": Neighbours,
}


def quality(entry: Entry, steps: int) -> float:
    """The mean over the seeds that no strategy sees; 0 for a function that got no more seeds."""
    unseen = [score or 0.0 for _, score in sorted(entry.scores[steps].items())[1:]]
    return statistics.fmean(unseen or [0.0])


def repeats(table: Table, name: str, stages: list[int], trials: int, count: int) -> list[Repeat]:
    briefs = (replace(BRIEF, seed=seed) for seed in range(count))
    return [replay(table, CONTROLLERS[name](brief), brief, stages, trials) for brief in briefs]


def finding(table: Table, trials: int, count: int) -> None:
    full = table.steps[-1]
    ranked = sorted(table.entries, key=lambda entry: -quality(entry, full))
    top = {entry.formula for entry in ranked[: len(ranked) // 100]}
    rows: list[tuple] = [("strategy", f"found of the top {len(top)}", "standard error", "diverged")]
    for name in CONTROLLERS:
        runs = repeats(table, name, [full], trials, count)
        found = [len(top.intersection(run.trained)) for run in runs]
        error = statistics.stdev(found) / count**0.5
        diverged = statistics.fmean(run.diverged for run in runs)
        rows.append((name, f"{statistics.fmean(found):.1f}", f"{error:.1f}", f"{diverged:.0f}"))
    print(text.table(rows, right=(1, 2, 3)), flush=True)


def economy(table: Table, trials: int, count: int) -> None:
    """The steps until the default's leader is as good as the one with which plain PPO ends."""
    full = table.steps[-1]
    true = {entry.formula: quality(entry, full) for entry in table.entries}
    plain = repeats(table, "ppo", [full], trials, count)
    goal = statistics.median(true[run.leaders[-1].formula] for run in plain)
    spent = statistics.median(run.steps for run in plain)
    print(f"\nPPO, {trials} trainings: {goal:.2%} in {spent:,.0f} steps (medians)")
    for label, stages in (("with", table.steps), ("without", [full])):
        runs = repeats(table, "guided", stages, 100, count)
        needed = statistics.median(
            next((f.steps for f in run.leaders if true[f.formula] >= goal), float("inf"))
            for run in runs
        )
        final = statistics.median(true[run.leaders[-1].formula] for run in runs)
        steps = statistics.median(run.steps for run in runs)
        print(
            f"guided {label} early stopping: there in {needed:,.0f} steps ({needed / spent:.1%});",
            f"{final:.2%} after 100 functions, {steps:,.0f} steps",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=20)
    args = parser.parse_args()
    torch.set_num_threads(1)
    table = Table(args.table)
    finding(table, args.trials, args.repeats)
    if len(table.steps) > 1:
        economy(table, args.trials, args.repeats)


if __name__ == "__main__":
    main()
