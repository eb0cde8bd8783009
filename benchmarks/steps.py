"""The time of a training step: over random candidates, and over the large models."""

import random
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from statistics import geometric_mean, median

from actsearch.evaluation.recipes import load_settings
from actsearch.evaluation.settings import Settings
from actsearch.report.text import table
from actsearch.space.grammar import UnitSpace
from actsearch.space.screen import screen
from benchmarks.contestants import Contestant

LARGE = ("resnet164", "wrn28-10", "densenet100", "densenet100-bc")


def candidates(count: int, seed: int) -> list[str]:
    """Trainable functions, from the spaces of one, two and three units in turn."""
    rng, found = random.Random(seed), []
    while len(found) < count:
        space = UnitSpace(len(found) % 3 + 1)
        expression = space.build(space.spelling(rng.randrange(space.size)))
        found += [expression.text] * (screen(expression) is None)
    return found


@contextmanager
def started(names: Sequence[str], args: Namespace) -> Iterator[list[Contestant]]:
    with ExitStack() as stack:
        yield [stack.enter_context(Contestant(n, args.device, args.threads)) for n in names]


def race(
    contestants: Sequence[Contestant], formula: str, settings: Settings, rounds: int
) -> dict[str, float]:
    """Median milliseconds a step. Contestants take turns, so that drift hits them alike."""
    for contestant in contestants:
        contestant.set_up(formula, settings).result()
    turns = {c: max(1, round(0.4 / c.time(1).result())) for c in contestants}
    times = [[c.time(steps).result() for c, steps in turns.items()] for _ in range(rounds)]
    return {c.name: 1e3 * median(own) for c, *own in zip(contestants, *times, strict=True)}


def over_candidates(args: Namespace) -> None:
    settings, drawn = load_settings(args.recipe), candidates(args.candidates, args.seed)
    with started(["product", *args.peers], args) as contestants:
        times = {f: race(contestants, f, settings, args.rounds) for f in ["relu", "swish", *drawn]}
    names = list(times["relu"])
    rows = [[*(f"{ms:.1f}" for ms in row.values()), formula] for formula, row in times.items()]
    ratios = [[times[f][name] / times[f]["product"] for f in drawn] for name in names]
    if drawn:
        for summary, label in ((geometric_mean, "geometric mean"), (min, "worst")):
            rows.append(
                [*(f"{summary(r):.2f}x" for r in ratios), f"speed-up on the drawn: {label}"]
            )
    print(f"Milliseconds a step: {args.recipe}, {args.device}, {args.threads} thread(s)")
    print(table([[*names, "function"], *rows], right=range(len(names))), end="\n\n", flush=True)


def over_models(args: Namespace) -> None:
    rows = [["recipe", "product ms", "eager bf16 ms", "convolutions ms", "product GB", "eager GB"]]
    for recipe in args.models:
        with started(["product", "eager bf16", "convolutions"], args) as contestants:
            times = race(contestants, "swish", load_settings(recipe), args.rounds)
            peaks = [c.peak_bytes().result() / 1e9 for c in contestants[:2]]
        rows.append([recipe, *(f"{t:.0f}" for t in times.values()), *(f"{p:.1f}" for p in peaks)])
    print(f"A step with Swish, and peak memory: {args.device}, {args.threads} thread(s)")
    print(table(rows, right=range(1, 6)), end="\n\n", flush=True)
