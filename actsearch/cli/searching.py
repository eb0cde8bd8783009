"""The `search` command."""

from argparse import Namespace
from dataclasses import asdict

from actsearch.cli.progress import watch_run
from actsearch.cli.training import machine
from actsearch.report import text
from actsearch.search.launch import SearchOptions, launch
from actsearch.search.results import run_status, top


def search(args: Namespace) -> tuple[object, str]:
    names = ("strategy", "units", "unary", "binary", "recipe", "steps", "seed", "trials")
    options = SearchOptions(**{name: getattr(args, name) for name in names}, seconds=args.time)
    with watch_run(args.time) as watch:
        launch(args.db, args.name, options, machine(args), watch)
    status = run_status(args.db, args.name)
    return asdict(status), f"{text.status(status)}\n\n{text.ranking(top(args.db, args.name, 10))}"
