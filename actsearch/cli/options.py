"""The groups of options that several commands share."""

import argparse

from actsearch.cli import values
from actsearch.cli.values import whole
from actsearch.space.operators import BINARY, UNARY
from actsearch.workers.pool import CHECKPOINT_SECONDS

FORMULA = "such as 'x*sigmoid(beta*x)', or a name such as gelu"


def space(sub: argparse.ArgumentParser, default: str) -> None:
    sub.add_argument("--space", help="units (the default), or piecewise: smoothly joined lines")
    sub.add_argument("--units", type=whole(1), help=f"units or joins in a function ({default})")
    for option, table, inputs in (("--unary", UNARY, "x"), ("--binary", BINARY, "x1 and x2")):
        sub.add_argument(
            option,
            type=values.words,
            nargs="+",
            action=Flatten,
            metavar="A,B",
            help=f"only these: your own formulas in {inputs}, or of {', '.join(table)}",
        )


def training(sub: argparse.ArgumentParser, several: bool = False) -> None:
    sub.add_argument(
        "--recipe",
        action="append" if several else "store",
        metavar="NAME_OR_TOML",
        help="quick (the default), paper, demo, another built-in recipe, or a TOML file",
    )
    sub.add_argument(
        "--data", metavar="DIR", help="CIFAR (default: download), your images, or parallel text"
    )
    sub.add_argument("--steps", type=whole(1), help="instead of the recipe's")
    sub.add_argument("--seed", type=whole(0), help="default 0")
    sub.add_argument("--device", help="cpu, cuda, cuda:1… (default: cuda if there is one)")
    sub.add_argument("--threads", type=whole(1), help="for each training")


def objective(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("--objective", metavar="FILE.py:FUNCTION", help="your own training code")
    sub.add_argument(
        "--set",
        type=values.setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a setting of the recipe or the objective; repeatable",
    )
    sub.add_argument("--metric", help="which of the objective's metrics is the score")
    sub.add_argument("--minimize", action="store_const", const=True, help="lower is better")
    sub.add_argument("--gpus", type=float, help="for each trial: a share of one, or several")
    sub.add_argument("--timeout", type=values.seconds, metavar="TIME", help="for each trial")


def vary(sub: argparse.ArgumentParser) -> None:
    sub.add_argument(
        "--vary", help="what differs between runs: both (the default), weights, data or nothing"
    )


def workers(sub: argparse.ArgumentParser) -> None:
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


def database(sub: argparse.ArgumentParser) -> None:
    sub.add_argument(
        "--db", default="actsearch.db", metavar="URL_OR_PATH", help="default actsearch.db"
    )


def run(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("name", nargs="?", help="default: the one that was last active")
    database(sub)


class Flatten(argparse.Action):
    def __call__(self, parser, namespace, lists, option_string=None):  # type: ignore[no-untyped-def]
        before = getattr(namespace, self.dest) or []
        setattr(namespace, self.dest, [*before, *(word for words in lists for word in words)])
