"""The `reevaluate` command."""

import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from actsearch.cli.progress import watch_run
from actsearch.cli.training import machine
from actsearch.errors import InputError
from actsearch.report import text
from actsearch.report.verdicts import FORMATS, SUFFIXES
from actsearch.search import reevaluation
from actsearch.search.formula_file import read_formulas
from actsearch.search.reevaluation import Forecast, ReevaluationOptions
from actsearch.space.parser import parse


def reevaluate(args: Namespace) -> tuple[object, str]:
    outputs = [_output(Path(name).expanduser(), args.file) for name in args.output]
    options = ReevaluationOptions(
        formulas=[*map(parse, args.formulas), *(e for f in args.file for e in read_formulas(f))],
        search=args.search,
        top=args.top,
        baselines=[parse(formula) for formula in args.baseline],
        recipes=args.recipe or (),
        steps=args.steps,
        seeds=args.seeds,
        seed=args.seed or 0,
        rates=args.rates,
    )
    forecasts = []

    def proceed(forecast: Forecast) -> bool:
        forecasts.append(forecast)
        if not args.dry_run:
            print(_cost(forecast), file=sys.stderr, flush=True)
        return not args.dry_run

    with watch_run() as watch:
        rows = reevaluation.reevaluate(args.db, options, machine(args), proceed, watch)
    if args.dry_run:
        return asdict(forecasts[0]), _cost(forecasts[0])
    for path in outputs:
        path.write_text(FORMATS[SUFFIXES[path.suffix.lower()]](rows) + "\n", encoding="utf-8")
    return [asdict(row) for row in rows], FORMATS[args.format](rows)


def _cost(forecast: Forecast) -> str:
    if not forecast.trainings:
        return f"{forecast.name}: 0 trainings to do, as all are in the database"
    count = f"{forecast.trainings:,} training{'s' * (forecast.trainings > 1)}"
    return f"{forecast.name}: {count} to do, in about {text.duration(forecast.seconds)}"


def _output(path: Path, inputs: list[str]) -> Path:
    """Checked now, and not after hours of training."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot tell the format of {path}: end it in {', '.join(SUFFIXES)}")
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"cannot write a file at {path}")
    if any(path.resolve() == Path(name).expanduser().resolve() for name in inputs):
        raise InputError(f"{path} is also the --file of formulas, which would be overwritten")
    return path
