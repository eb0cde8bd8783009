"""The commands and their options. This imports nothing slow, so `--help` is instant."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from actsearch.cli import values
from actsearch.cli.values import whole
from actsearch.errors import InputError
from actsearch.space.operators import BINARY, UNARY
from actsearch.workers.pool import CHECKPOINT_SECONDS

_FORMULA = "such as 'x*sigmoid(beta*x)', or a name such as gelu"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="actsearch", description="Search for neural activation functions.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, module: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        sub.set_defaults(handler=f"{module}:{name}")
        sub.add_argument("--json", action="store_true", help="print one JSON value")
        sub.add_argument("--verbose", action="store_true", help="log PPO updates and tracebacks")
        return sub

    sub = command("search", "searching", "start, resume or extend a search")
    sub.add_argument("--name", type=values.name, default="search", help="the same name resumes")
    _strategy(sub, "default 2, or 1 if exhaustive")
    sub.add_argument(
        "--time",
        type=values.seconds,
        dest="seconds",
        metavar="TIME",
        help="start no training after this long, such as 8h",
    )
    _training(sub)
    _workers(sub)
    _database(sub)

    sub = command("status", "inspecting", "show a run's progress and health")
    _run(sub)

    sub = command("top", "inspecting", "list a search's best functions")
    _run(sub)
    sub.add_argument("-n", type=whole(1), default=10, help="how many (default 10)")

    sub = command("space", "describing", "count the spellings and functions of a space")
    _space(sub, "default 1")

    sub = command("show", "describing", "describe a formula")
    sub.add_argument("formula", help=_FORMULA)
    sub.add_argument("--same-as", metavar="OTHER", help="say whether OTHER is the same function")

    sub = command("train", "training", "train one child network, in this process")
    sub.add_argument("formula", help=_FORMULA)
    _training(sub)

    _reevaluate(command("reevaluate", "studying", "compare finalists with baselines"))
    _calibrate(
        command("calibrate", "studying", "see how well a cheap recipe predicts a costly one")
    )

    sub = command("replay", "searching", "run a search against a table of recorded scores")
    sub.add_argument("table", help="a CSV file with the columns formula,steps,seed,score")
    _strategy(sub, "default 1")
    sub.add_argument("--repeats", type=whole(1, 10_000), default=1, help="each with another seed")
    sub.add_argument("--seed", type=whole(0), help="of the first repeat (default 0)")

    # argparse would take a formula such as -x^2 for an option, unless it has a space.
    formula = re.compile(r"-(?!-|[hno]$|n[0-9]+$|[0-9]+$).+")
    return parser.parse_args(
        [f"{word} " if formula.match(word) else word for word in argv or ["-h"]]
    )


def _strategy(sub: argparse.ArgumentParser, units: str) -> None:
    sub.add_argument(
        "--strategy", help="guided (the default), evolution, ppo, exhaustive or random"
    )
    _space(sub, units)
    sub.add_argument("--trials", type=whole(1), help="functions to train (default 64)")
    sub.add_argument(
        "--early-stop",
        action=argparse.BooleanOptionalAction,
        help="train only the promising in full (the default, except under ppo and exhaustive)",
    )
    sub.add_argument(
        "--start",
        action="append",
        dest="starts",
        metavar="FORMULA",
        help="for evolution to start from; repeatable",
    )


def _reevaluate(sub: argparse.ArgumentParser) -> None:
    repeated: dict[str, Any] = {"action": "append", "default": []}
    sub.add_argument("--search", metavar="NAME", help="take the finalists of this search")
    sub.add_argument("--top", type=whole(1), metavar="K", help="how many of them (default 5)")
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
    _study(sub)


def _calibrate(sub: argparse.ArgumentParser) -> None:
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


def _study(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("formulas", nargs="*", metavar="FORMULA", help=_FORMULA)
    sub.add_argument(
        "--file", action="append", default=[], help="formulas, one to a line or in a CSV column"
    )
    sub.add_argument("--dry-run", action="store_true", help="only print the cost")
    _training(sub, several=True)
    _workers(sub)
    _database(sub)


def _space(sub: argparse.ArgumentParser, default: str) -> None:
    sub.add_argument("--units", type=whole(1), help=f"core units in a function ({default})")
    for option, table in (("--unary", UNARY), ("--binary", BINARY)):
        sub.add_argument(
            option,
            type=values.operators,
            nargs="+",
            action=_Flatten,
            metavar="A,B",
            help=f"only these, of: {', '.join(table)}",
        )


def _training(sub: argparse.ArgumentParser, several: bool = False) -> None:
    sub.add_argument(
        "--recipe",
        action="append" if several else "store",
        metavar="NAME_OR_TOML",
        help="quick (the default), paper, demo, another built-in recipe, or a TOML file",
    )
    sub.add_argument("--data", metavar="DIR", help="a CIFAR folder or archive (default: download)")
    sub.add_argument("--steps", type=whole(1), help="instead of the recipe's")
    sub.add_argument("--seed", type=whole(0), help="default 0")
    sub.add_argument("--device", help="cpu, cuda, cuda:1… (default: cuda if there is one)")
    sub.add_argument("--threads", type=whole(1), help="for each training")


def _workers(sub: argparse.ArgumentParser) -> None:
    sub.add_argument(
        "--workers",
        type=whole(0, 10_000),
        help="Ray workers (default: to fill the cores or cards); 0 trains in this process",
    )
    sub.add_argument("--address", help="join this Ray cluster instead of starting one")
    sub.add_argument(
        "--checkpoint-every",
        type=values.seconds,
        default=CHECKPOINT_SECONDS,
        metavar="TIME",
        help="how often a training saves its state (default %(default).0fs)",
    )


def _database(sub: argparse.ArgumentParser) -> None:
    sub.add_argument(
        "--db", default="actsearch.db", metavar="URL_OR_PATH", help="default actsearch.db"
    )


def _run(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("name", nargs="?", help="default: the one that was last active")
    _database(sub)


class _Flatten(argparse.Action):
    def __call__(self, parser, namespace, lists, option_string=None):  # type: ignore[no-untyped-def]
        before = getattr(namespace, self.dest) or []
        setattr(namespace, self.dest, [*before, *(word for words in lists for word in words)])
