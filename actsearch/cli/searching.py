"""The `search` and `replay` commands."""

from argparse import Namespace
from dataclasses import asdict, fields

from actsearch.cli.progress import live, watch_run
from actsearch.cli.training import machine
from actsearch.report import text
from actsearch.search.launch import launch
from actsearch.search.plan import SearchOptions
from actsearch.search.replay import replay_table
from actsearch.search.results import run_status, top


def search(args: Namespace) -> tuple[object, str]:
    with watch_run(args.seconds) as watch:
        launch(args.db, args.name, _options(args), machine(args), watch)
    status = run_status(args.db, args.name)
    return asdict(status), f"{text.status(status)}\n\n{text.ranking(top(args.db, args.name, 10))}"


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
    return SearchOptions(**{f.name: getattr(args, f.name, None) for f in fields(SearchOptions)})
