"""Live progress on standard error: a bar in a terminal, and a line now and then in a log."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

from actsearch.report.text import duration, score
from actsearch.search.watch import Snapshot

_LOG_SECONDS = 10


@contextmanager
def live() -> Iterator[Callable[[str, float | None], None]]:
    """Gives a function of the text and the share that is done."""
    console = Console(stderr=True)
    if console.is_terminal:
        text = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True))
        with Progress(BarColumn(16), text, console=console, transient=True) as bar:
            task = bar.add_task("starting", total=None)
            yield lambda line, share: bar.update(
                task, description=line, completed=share, total=None if share is None else 1.0001
            )
        return
    logged = time.monotonic()

    def log(line: str, share: float | None) -> None:
        nonlocal logged
        if time.monotonic() - logged >= _LOG_SECONDS:
            logged = time.monotonic()
            print(line, file=sys.stderr, flush=True)

    yield log


@contextmanager
def watch_run(seconds: float | None = None) -> Iterator[Callable[[Snapshot], None]]:
    began: float | None = None

    def watch(now: Snapshot) -> None:
        nonlocal began
        began = began or time.monotonic()
        elapsed, bounded = time.monotonic() - began, math.isfinite(now.total)
        rate = (now.trainings + sum(now.running)) / max(elapsed, 1e-3)
        lefts = [seconds - elapsed] if seconds else []
        parts = [f"{now.done}/{now.total:.0f} done" if bounded else f"{now.done} done"]
        if rate:
            parts.append(f"{3600 * rate:,.0f}/h" if rate > 0.003 else f"{3600 * rate:.2f}/h")
            lefts += [(now.total - now.done - sum(now.running)) / rate] * bounded
        if lefts:
            parts.append(f"{duration(max(0, min(lefts)))} left")
        if now.best:
            parts.append(f"best {score(now.best[1], now.metric)} {now.best[0]}")
        show(", ".join(parts), now.done / max(1, now.total) if bounded else None)

    try:
        with live() as show:
            yield watch
    except KeyboardInterrupt as interrupt:
        interrupt.add_note("(the same command resumes)")
        raise
