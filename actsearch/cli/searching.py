"""The `search` and `replay` commands."""

from argparse import Namespace
from dataclasses import asdict, fields, replace

from actsearch.cli.training import machine, wish
from actsearch.report import text
from actsearch.report.progress import live, watch_run
from actsearch.search.launch import launch
from actsearch.search.plan import SearchOptions
from actsearch.search.replay import replay_table
from actsearch.search.results import run_status, top


def search(args: Namespace) -> tuple[object, str]:
    with watch_run(args.seconds) as watch:
        launch(
            args.db,
            args.name,
            replace(_options(args), wish=wish(args, args.recipe)),
            machine(args),
            watch,
        )
    status = run_status(args.db, args.name)
    ranking = text.ranking(top(args.db, args.name, 10), status.settings["metric"])
    return asdict(status), f"{text.status(status)}\n\n{ranking}"


def replay(args: Namespace) -> tuple[object, str]:
    with live() as show:
        found = replay_table(
            args.table,
            _options(args),
            args.repeats,
            lambda done: show(f"{done}/{args.repeats} repeats", done / args.repeats),
        )
    return asdict(found), text.replay(found)


def _options(args: Namespace) -> SearchOptions:
    names = (f.name for f in fields(SearchOptions))
    return SearchOptions(**{name: getattr(args, name) for name in names if hasattr(args, name)})
