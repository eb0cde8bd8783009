"""Train every one-unit function, and the best ones again, into a table that `replay` reads.

python -m benchmarks.tabulate benchmarks/tables/resnet8.toml --data DIR
"""

import argparse
import csv
import random
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from actsearch.db.claim import claim_run
from actsearch.evaluation.recipes import load_settings
from actsearch.evaluation.settings import Settings
from actsearch.records import Seeds
from actsearch.search.catalogue import Formula
from actsearch.search.resources import Machine, Resources
from actsearch.search.runner import Request, Runner
from actsearch.space.grammar import UnitSpace
from actsearch.space.mirror import upright
from actsearch.space.operators import BINARY, UNARY
from actsearch.space.screen import screen

MORE_SEEDS = range(1, 5)

Scores = dict[tuple[Formula, int, int], float | None]  # by formula, steps and seed


def functions(runner: Runner) -> list[Formula]:
    """The first spelling of each, shuffled, so that an unfinished table is a fair sample."""
    space = UnitSpace(1, UNARY, BINARY)
    spellings = dict.fromkeys(space.build(space.spelling(i)) for i in range(space.size))
    first: dict[int, Formula] = {}
    with runner.run.transaction():
        for expression in spellings:
            if not screen(expression):
                formula = runner.catalogue.add(upright(expression))
                first.setdefault(formula.function, formula)
    return random.Random(0).sample(list(first.values()), len(first))


def train(runner: Runner, settings: Settings, wanted: list[tuple[Formula, int, int]]) -> Scores:
    with runner.run.transaction():
        for formula, steps, seed in wanted:
            proposal = runner.run.propose(formula.id, "trained")
            recipe = replace(settings, steps=steps).recipe()
            runner.request(Request(proposal, formula, recipe, Seeds(seed, seed), f"{steps} {seed}"))
    scores: Scores = {}
    while runner.unanswered:
        for answer in runner.advance():
            if answer.state in ("scored", "diverged"):
                steps, seed = map(int, answer.request.slot.split())
                scores[answer.request.formula, steps, seed] = answer.score
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", type=Path, help="a TOML file; the table is written beside it")
    parser.add_argument("--shorter", type=int, nargs="*", default=[], help="steps of other stages")
    parser.add_argument("--again", type=int, default=250, help="functions that get more seeds")
    parser.add_argument("--sample", type=int, help="functions, drawn at random (default: all)")
    parser.add_argument("--data")
    parser.add_argument("--db", default="tables.db", help="run again with it to resume")
    args = parser.parse_args()

    settings = load_settings(str(args.recipe))
    resources = Resources(Machine(data=args.data), [settings])
    settings = resources.complete(settings)
    with (
        claim_run(args.db, args.recipe.stem, "table", {}) as run,
        closing(resources.pool()) as pool,
    ):
        runner, full = Runner(run, pool), settings.steps
        formulas, stages = functions(runner)[: args.sample], [full, *args.shorter]
        scores = train(runner, settings, [(f, steps, 0) for f in formulas for steps in stages])
        formulas.sort(key=lambda formula: -(scores.get((formula, full, 0)) or 0))
        again = [(f, full, seed) for f in formulas[: args.again] for seed in MORE_SEEDS]
        scores |= train(runner, settings, again)

    place = {formula: i for i, formula in enumerate(formulas)}
    with args.recipe.with_suffix(".csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["formula", "steps", "seed", "score"])
        for key in sorted(scores, key=lambda key: (place[key[0]], -key[1], key[2])):
            score = scores[key]
            writer.writerow([key[0].text, *key[1:], "" if score is None else f"{score:.4f}"])


if __name__ == "__main__":
    main()
