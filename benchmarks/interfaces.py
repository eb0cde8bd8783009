"""Every command and Python entry point, on a small and a large input.

python -m benchmarks.interfaces [commands] [python]
"""

import random
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from itertools import count
from pathlib import Path

import torch
from torch import nn

import actsearch
from actsearch.space.grammar import UnitSpace
from actsearch.space.screen import screen
from benchmarks.commands import measured
from benchmarks.stored import fill

TABLES = Path(__file__).resolve().parent / "tables"


def formulas(units: int, shortest: int = 0) -> Iterator[str]:
    """Trainable ones, with at least `shortest` characters."""
    rng, space = random.Random(units), UnitSpace(units)
    drawn = (space.build(space.spelling(rng.randrange(space.size))) for _ in count())
    return (e.text for e in drawn if len(e.text) >= shortest and not screen(e))


def commands() -> Iterator[tuple[str, list[str]]]:
    long, demo = shlex.quote(next(formulas(12, 200))), "--recipe demo"
    many = " ".join(f"'x*sigmoid({i}*x)'" for i in range(1, 11))
    for command, *sizes in (
        ("space", "--units 1", "--units 12"),
        ("show", "swish", long),
        ("export -o act.py", "swish", long),
        (f"train {demo}", "swish", long),
        (f"search {demo} --units 2", "--name a --trials 4", "--name b --trials 100"),
        ("top --pareto", "a", "b"),
        ("report -o r.html --figures plots", "a", "b"),
        (f"reevaluate {demo}", "swish --baseline relu", many),
        (f"stability {demo}", "gelu", many),
        (f"calibrate {demo} --recipe longer.toml", "--functions 10", "--functions 40"),
        (f"replay {TABLES}/resnet8.csv", "--trials 10", "--trials 1000"),
    ):
        yield command, [measured(*shlex.split(f"{command} {size}")) for size in sizes]


def _transformer(layers: int) -> nn.Module:
    block = partial(nn.TransformerEncoderLayer, 256, 4, batch_first=True)
    return nn.Sequential(*(block() for _ in range(layers)))


def _first_step(formula: str) -> None:
    x = torch.randn(128, 64, 16, 16, requires_grad=True)
    actsearch.Activation(formula, 64)(x).sum().backward()


def _objective(training: actsearch.Training) -> dict:
    """It costs nothing, so that the time is the product's."""
    chances = torch.rand(1000)
    return {"score": chances.mean().item(), "predictions": chances}


def _calls(formula: str, layers: int, db: str, size: int) -> dict[str, Callable[[], object]]:
    model, example = _transformer(layers), torch.randn(2, 16, 256)
    swap = partial(actsearch.replace_activations, example_input=example)
    towers = [swap(_transformer(layers), "smelu(x, beta)") for _ in range(2)]
    finalists = [f"x*sigmoid({i + 1}*x)" for i in range(1 + size // 30)]
    own = {"objective": _objective, "metric": "score", "workers": 0, "db": f"{db}.own"}
    return {
        "parse": lambda: actsearch.parse(formula),
        "export": lambda: actsearch.export(formula),
        "Activation, with its first step": lambda: _first_step(formula),
        "replace_activations": lambda: swap(model, formula),
        "param_groups": lambda: actsearch.param_groups(model, 0.05),
        "Towers": lambda: actsearch.Towers(towers),
        "run_search": lambda: actsearch.run_search(trials=size, units=2, **own),
        "reevaluate": lambda: actsearch.reevaluate(finalists, **own),
        "stability": lambda: actsearch.stability(finalists, **own),
        "top": lambda: actsearch.top(db=db),
        "dataframe": lambda: actsearch.dataframe(db=db),
    }


def python() -> Iterator[tuple[str, list[str]]]:
    """The first of the three rounds pays for the imports, and is left out."""
    short, long, times = formulas(1), formulas(12, 200), dict[str, list[str]]()
    inputs = (short, 1, 10, 5), (short, 2, 100, 10), (long, 96, 100_000, 1000)
    for texts, layers, stored, size in inputs:
        fill(db := f"{stored}.db", stored)
        for name, call in _calls(next(texts), layers, db, size).items():
            began = time.perf_counter()
            call()
            times.setdefault(name, []).append(f"{time.perf_counter() - began:.3f} s")
    return ((name, own[1:]) for name, own in times.items())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (commands, python)}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("longer.toml").write_text('base = "demo"\nsteps = 120\n')
        for part in sys.argv[1:] or parts:
            for name, (small, large) in parts[part]():
                print(f"{small:>20}{large:>20}  {name}", flush=True)
