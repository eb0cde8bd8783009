"""The `status` and `top` commands."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict

from actsearch.report import text
from actsearch.search import results


def status(args: Namespace) -> tuple[object, str]:
    run = results.run_status(args.db, args.name)
    return asdict(run), text.status(run)


def top(args: Namespace) -> tuple[object, str]:
    if args.pareto:
        from actsearch.search.pareto import MEASURED, pareto_front

        entries: Sequence = pareto_front(results.top(args.db, args.name, max(args.n, MEASURED)))
    else:
        entries = results.top(args.db, args.name, args.n)
    metric = results.score_name(args.db, args.name)
    return [asdict(entry) for entry in entries], text.ranking(entries, metric)
