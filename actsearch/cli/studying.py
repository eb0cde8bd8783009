"""The `reevaluate`, `stability` and `calibrate` commands."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from actsearch.cli.training import machine, wish
from actsearch.errors import InputError
from actsearch.report import text
from actsearch.report.progress import watch_run
from actsearch.report.stability import as_text
from actsearch.report.verdicts import FORMATS, SUFFIXES
from actsearch.search import calibration, reevaluation
from actsearch.search import stability as stable
from actsearch.search.formula_file import read_formulas
from actsearch.search.study import Forecast, Venue
from actsearch.space.expression import Expression
from actsearch.space.parser import parse


def reevaluate(args: Namespace) -> tuple[object, str]:
    outputs = [_output(Path(name).expanduser(), args.file) for name in args.output]
    options = reevaluation.ReevaluationOptions(
        **_entries(args), baselines=args.baseline, seeds=args.seeds, rates=args.rates
    )
    with _venue(args) as (venue, forecasts):
        rows = reevaluation.reevaluate(options, venue)
    if not rows:
        return asdict(forecasts[0]), text.forecast(forecasts[0])
    for path in outputs:
        path.write_text(FORMATS[SUFFIXES[path.suffix.lower()]](rows) + "\n", encoding="utf-8")
    return [asdict(row) for row in rows], FORMATS[args.format](rows)


def stability(args: Namespace) -> tuple[object, str]:
    options = stable.StabilityOptions(
        **_entries(args),
        baseline=args.baseline,
        runs=args.runs,
        vary=args.vary or "both",
        ensembles=args.ensemble,
        sweep=dict(args.sweep),
        tolerance=args.tolerance,
    )
    with _venue(args) as (venue, forecasts):
        rows = stable.stability(options, venue)
    if not rows:
        return asdict(forecasts[0]), text.forecast(forecasts[0])
    return [asdict(row) for row in rows], as_text(rows, args.tolerance)


def calibrate(args: Namespace) -> tuple[object, str]:
    options = calibration.CalibrationOptions(
        formulas=_formulas(args),
        functions=args.functions,
        units=args.units,
        recipes=args.recipe or (),
        steps=args.steps,
        seeds=args.seeds,
        seed=args.seed or 0,
    )
    with _venue(args) as (venue, forecasts):
        found = calibration.calibrate(options, venue)
    if not found:
        return asdict(forecasts[0]), text.forecast(forecasts[0])
    return asdict(found), text.calibration(found)


def _entries(args: Namespace) -> dict[str, Any]:
    return {
        "formulas": [expression.text for expression in _formulas(args)],
        "search": args.search,
        "top": args.top,
        "recipes": args.recipe or (),
        "wish": wish(args, None),
        "seed": args.seed or 0,
    }


def _formulas(args: Namespace) -> list[Expression]:
    return [*map(parse, args.formulas), *(e for name in args.file for e in read_formulas(name))]


@contextmanager
def _venue(args: Namespace) -> Iterator[tuple[Venue, list[Forecast]]]:
    forecasts = []

    def proceed(forecast: Forecast) -> bool:
        forecasts.append(forecast)
        if not args.dry_run:
            print(text.forecast(forecast), file=sys.stderr, flush=True)
        return not args.dry_run

    with watch_run() as watch:
        yield Venue(args.db, machine(args), proceed, watch), forecasts


def _output(path: Path, inputs: list[str]) -> Path:
    """Checked now, and not after hours of training."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot tell the format of {path}: end it in {', '.join(SUFFIXES)}")
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"cannot write a file at {path}")
    if any(path.resolve() == Path(name).expanduser().resolve() for name in inputs):
        raise InputError(f"{path} is also the --file of formulas, which would be overwritten")
    return path
