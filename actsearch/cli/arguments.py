"""The commands and their options. This imports nothing slow, so `--help` is instant."""

import argparse
import re
from collections.abc import Sequence
from typing import NoReturn

from actsearch.cli import options, studies, values
from actsearch.cli.values import whole
from actsearch.errors import InputError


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
    sub.add_argument(
        "--reward", help="accuracy (the default), difference, or the difference's share such as 0.3"
    )
    sub.add_argument(
        "--runs", type=whole(1, 100), help="of each function, to measure their difference"
    )
    options.vary(sub)
    options.training(sub)
    options.objective(sub)
    options.workers(sub)
    options.database(sub)

    sub = command("status", "inspecting", "show a run's progress and health")
    options.run(sub)

    sub = command("top", "inspecting", "list a search's best functions")
    options.run(sub)
    sub.add_argument("-n", type=whole(1), default=10, help="how many (default 10)")
    sub.add_argument(
        "--pareto",
        action="store_true",
        help="those that none beats in score and cost, or difference",
    )

    sub = command("report", "reporting", "write a search's results as one HTML file, and figures")
    options.run(sub)
    sub.add_argument("-o", "--output", default="report.html", metavar="FILE.html")
    sub.add_argument("-n", type=whole(1, 2000), default=100, help="functions (default 100)")
    sub.add_argument("--figures", metavar="DIR", help="also write each plot as a file here")
    sub.add_argument(
        "--format", type=values.words, default=["pdf"], metavar="A,B", help="pdf, svg or png"
    )
    sub.add_argument(
        "--choose",
        action="append",
        default=[],
        metavar="FORMULA",
        help="to overlay; repeatable (default: the best three and the references)",
    )

    sub = command("space", "describing", "count the spellings and functions of a space")
    options.space(sub, "default 1")

    sub = command("show", "describing", "describe a formula")
    sub.add_argument("formula", help=options.FORMULA)
    sub.add_argument("--same-as", metavar="OTHER", help="say whether OTHER is the same function")

    sub = command("train", "training", "train one child network, in this process")
    sub.add_argument("formula", help=options.FORMULA)
    options.training(sub)
    options.objective(sub)

    sub = command("export", "exporting", "write a function as a file that needs only torch")
    sub.add_argument("formula", nargs="?", help=options.FORMULA)
    sub.add_argument("-o", "--output", metavar="FILE.py", help="default: print it")
    sub.add_argument("--search", metavar="NAME", help="without a formula, export its best")
    sub.add_argument(
        "--learned", action="store_true", help="start from the search's learned values"
    )
    sub.add_argument(
        "--only", choices=["relu", "clip"], help="write a SmeLU with no other non-linear operation"
    )
    options.database(sub)

    studies.reevaluate(command("reevaluate", "studying", "compare finalists with baselines"))
    studies.stability(command("stability", "studying", "measure how much repeated runs disagree"))
    studies.calibrate(
        command("calibrate", "studying", "see how well a cheap recipe predicts a costly one")
    )

    sub = command("replay", "searching", "run a search against a table of recorded scores")
    sub.add_argument("table", help="a CSV file with the columns formula,steps,seed,score")
    _strategy(sub, "default 1")
    sub.add_argument("--repeats", type=whole(1, 10_000), default=1, help="each with another seed")
    sub.add_argument("--seed", type=whole(0), help="of the first repeat (default 0)")

    # argparse would take a formula such as -x^2 for an option, unless it has a space.
    formula = re.compile(r"-(?!-|[hno]$|[no]=|n[0-9]+$|[0-9]+$).+")
    return parser.parse_args(
        [f"{word} " if formula.match(word) else word for word in argv or ["-h"]]
    )


def _strategy(sub: argparse.ArgumentParser, units: str) -> None:
    sub.add_argument(
        "--strategy", help="guided (the default), evolution, ppo, exhaustive or random"
    )
    options.space(sub, units)
    sub.add_argument(
        "--require",
        type=values.words,
        nargs="+",
        action=options.Flatten,
        metavar="A,B",
        help="of: monotonic, smooth, parameter-free, fp16, cheap",
    )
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
