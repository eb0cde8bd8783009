"""The `status` and `top` commands."""

from argparse import Namespace
from dataclasses import asdict

from actsearch.report import text
from actsearch.search import results
from actsearch.search.pareto import pareto_front


def status(args: Namespace) -> tuple[object, str]:
    run = results.run_status(args.db, args.name)
    return asdict(run), text.status(run)


def top(args: Namespace) -> tuple[object, str]:
    entries = (pareto_front if args.pareto else results.top)(args.db, args.name, args.n)
    metric = results.score_name(args.db, args.name)
    return [asdict(entry) for entry in entries], text.ranking(entries, metric)
