"""Hold a study in front of its user, with the forecast and the progress on standard error."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from actsearch.report import text
from actsearch.report.progress import watch_run
from actsearch.search.resources import Machine
from actsearch.search.study import Forecast, Venue

T = TypeVar("T")


def attend(
    hold: Callable[[Any, Venue], T], options: Any, db: str, machine: Machine, dry_run: bool = False
) -> tuple[T, Forecast]:
    forecasts = []

    def proceed(forecast: Forecast) -> bool:
        forecasts.append(forecast)
        if not dry_run:
            print(text.forecast(forecast), file=sys.stderr, flush=True)
        return not dry_run

    with watch_run() as watch:
        return hold(options, Venue(db, machine, proceed, watch)), forecasts[0]
