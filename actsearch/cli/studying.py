"""The `reevaluate`, `stability` and `calibrate` commands."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from actsearch.cli.training import machine, wish
from actsearch.errors import InputError
from actsearch.report import text
from actsearch.report.attend import attend
from actsearch.report.stability import as_text
from actsearch.report.verdicts import FORMATS, SUFFIXES
from actsearch.search import calibration, reevaluation
from actsearch.search import stability as stable
from actsearch.search.formula_file import read_formulas
from actsearch.space.expression import Expression
from actsearch.space.parser import parse


def reevaluate(args: Namespace) -> tuple[object, str]:
    outputs = [_output(Path(name).expanduser(), args.file) for name in args.output]
    options = reevaluation.ReevaluationOptions(
        **_entries(args), baselines=args.baseline, seeds=args.seeds, rates=args.rates
    )

    def publish(rows: list) -> str:
        for path in outputs:
            path.write_text(FORMATS[SUFFIXES[path.suffix.lower()]](rows) + "\n", encoding="utf-8")
        return FORMATS[args.format](rows)

    return _held(args, reevaluation.reevaluate, options, publish)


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
    return _held(args, stable.stability, options, lambda rows: as_text(rows, args.tolerance))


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
    return _held(args, calibration.calibrate, options, text.calibration)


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


def _held(
    args: Namespace, hold: Callable, options: object, show: Callable[[Any], str]
) -> tuple[object, str]:
    found, forecast = attend(hold, options, args.db, machine(args), args.dry_run)
    if args.dry_run:
        return asdict(forecast), text.forecast(forecast)
    return [*map(asdict, found)] if isinstance(found, list) else asdict(found), show(found)


def _output(path: Path, inputs: list[str]) -> Path:
    """Checked now, and not after hours of training."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot tell the format of {path}: end it in {', '.join(SUFFIXES)}")
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"cannot write a file at {path}")
    if any(path.resolve() == Path(name).expanduser().resolve() for name in inputs):
        raise InputError(f"{path} is also the --file of formulas, which would be overwritten")
    return path
