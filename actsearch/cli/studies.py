"""The options of the commands that train given functions on fresh seeds."""

import argparse
from typing import Any

from actsearch.cli import options, values
from actsearch.cli.values import whole


def reevaluate(sub: argparse.ArgumentParser) -> None:
    repeated: dict[str, Any] = {"action": "append", "default": []}
    _finalists(sub)
    sub.add_argument("--baseline", **repeated, help="repeatable (default: the paper's nine)")
    sub.add_argument("--seeds", type=whole(1, 999), default=5, help="fresh ones (default 5)")
    sub.add_argument(
        "--rates",
        type=values.numbers,
        default=[],
        metavar="A,B",
        help="choose each function's learning rate from these, on validation data",
    )
    sub.add_argument(
        "--format", choices=["text", "markdown", "latex", "csv", "json"], default="text"
    )
    sub.add_argument(
        "-o", "--output", **repeated, metavar="FILE", help="also write .md, .tex, .csv or .json"
    )
    options.objective(sub)
    _study(sub)


def stability(sub: argparse.ArgumentParser) -> None:
    _finalists(sub)
    sub.add_argument("--baseline", default="relu", help="default relu")
    sub.add_argument("--runs", type=whole(2), default=8, help="of each function (default 8)")
    options.vary(sub)
    sub.add_argument(
        "--ensemble",
        type=lambda text: [whole(1)(word) for word in text.split(",")],
        default=[1],
        metavar="A,B",
        help="how many models a run averages (default 1)",
    )
    sub.add_argument(
        "--sweep",
        type=values.sweep,
        action="append",
        default=[],
        metavar="NAME=A,B",
        help="fix a parameter at each of these values",
    )
    sub.add_argument(
        "--tolerance", type=float, default=0.005, help="the loss of score to accept (default 0.005)"
    )
    options.objective(sub)
    _study(sub)


def calibrate(sub: argparse.ArgumentParser) -> None:
    sub.epilog = (
        "A second --recipe is the costly one; by default, the first with ten times the steps."
    )
    sub.add_argument(
        "--functions",
        type=whole(3, 2000),
        default=40,
        help="to draw, if none are given (default 40)",
    )
    sub.add_argument("--units", type=whole(1), default=1, help="in a drawn function (default 1)")
    sub.add_argument(
        "--seeds", type=whole(1, 999), default=2, help="of the cheap recipe (default 2)"
    )
    _study(sub)


def _finalists(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("--search", metavar="NAME", help="take the finalists of this search")
    sub.add_argument("--top", type=whole(1), metavar="K", help="how many of them (default 5)")


def _study(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("formulas", nargs="*", metavar="FORMULA", help=options.FORMULA)
    sub.add_argument(
        "--file", action="append", default=[], help="formulas, one to a line or in a CSV column"
    )
    sub.add_argument("--dry-run", action="store_true", help="only print the cost")
    options.training(sub, several=True)
    options.workers(sub)
    options.database(sub)
