"""The checks that need a CUDA card. They take under ten minutes on a recent one."""

import time
from argparse import Namespace

import torch

from actsearch.evaluation.recipes import load_settings
from actsearch.evaluation.settings import CHILDREN_PER_CARD
from actsearch.report.text import fields
from benchmarks.commands import run, training
from benchmarks.steps import candidates, started

STEPS = 200


def children_per_hour(name: str, formulas: list[str], args: Namespace) -> float:
    """Each formula in a process of its own, all at once, with set-up and compilation left out."""
    settings = load_settings("paper")
    with started([name] * len(formulas), args) as sharing:
        for job in [c.set_up(f, settings) for c, f in zip(sharing, formulas, strict=True)]:
            job.result()
        for steps in (5, STEPS):  # the first round lets torch.compile record its graphs
            began = time.perf_counter()
            for job in [contestant.time(steps) for contestant in sharing]:
                job.result()
        return 3600 * len(formulas) * STEPS / settings.steps / (time.perf_counter() - began)


def check(args: Namespace) -> None:
    _, relu = run("train", "relu", *training(args, "paper"))
    formulas = candidates(CHILDREN_PER_CARD, args.seed)
    ours, eager, compiled = (
        children_per_hour(name, formulas, args) for name in ("product", "eager bf16", "compile")
    )
    targets = {
        "children per hour over eager bf16": (ours / eager, 5, None),
        "children per hour over torch.compile": (ours / compiled, 2, None),
        "seconds of the card for a `paper` child": (3600 / ours, None, 5),
        "ReLU's validation accuracy": (100 * relu["score"], 89.4, 91.4),
    }
    shown = {"card": torch.cuda.get_device_name(), "one child alone": f"{relu['train_s']:.1f} s"}
    for label, (value, low, high) in targets.items():
        met = (low or value) <= value <= (high or value)
        shown[label] = f"{value:.2f}  {'meets' if met else 'MISSES'} {low or ''}..{high or ''}"
    print(fields(shown), flush=True)
