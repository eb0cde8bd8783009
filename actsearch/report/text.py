"""Plain text for the terminal. It is never wrapped or cut, so a formula can be copied from it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from actsearch.db.queries import Ranked, Status
    from actsearch.search.calibration import Calibration
    from actsearch.search.replay import Replay
    from actsearch.search.study import Forecast

_MAX_LISTED = 16
_EXTRA = {"cost": ("ns/value", ".2f"), "quality": ("quality", ".4f"), "delta1": ("Δ₁", ".4f")}


def table(rows: Sequence[Sequence[object]], right: Iterable[int] = ()) -> str:
    """Aligned columns, of which those in `right` are flush right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    flush = [str.rjust if i in set(right) else str.ljust for i in range(len(widths))]
    return "\n".join(
        "  ".join(
            pad(cell, width) for pad, cell, width in zip(flush, row, widths, strict=True)
        ).rstrip()
        for row in cells
    )


def fields(values: Mapping[str, object]) -> str:
    return table([(name, value) for name, value in values.items() if value not in (None, "")])


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} s"


def percent(score: float | None) -> str:
    return "diverged" if score is None else f"{100 * score:.2f}%"


def score(value: float | None, metric: str) -> str:
    fraction = value is None or (metric == "accuracy" and 0 <= value <= 1)
    return percent(value) if fraction else f"{value:.5g}"


def forecast(cost: "Forecast") -> str:
    if not cost.trainings:
        return f"{cost.name}: 0 trainings to do, as all are in the database"
    count = f"{cost.trainings:,} training{'s' * (cost.trainings > 1)} to do"
    return f"{cost.name}: {count}" + (
        f", in about {duration(cost.seconds)}" if cost.seconds else ""
    )


def ranking(entries: Sequence["Ranked"], metric: str) -> str:
    if not entries:
        return "Nothing has been scored yet."
    extra = {name: column for name, column in _EXTRA.items() if hasattr(entries[0], name)}
    rows = [
        (
            entry.rank,
            score(entry.score, metric),
            *(f"{getattr(entry, name):{form}}" for name, (_, form) in extra.items()),
            entry.formula + "  (reference)" * entry.reference,
        )
        for entry in entries
    ]
    caveat = (
        "Validation scores from one seed: close ones are noise, and the best is inflated.\n"
        "`actsearch reevaluate` trains the best again on fresh seeds, and gives a verdict."
    )
    header = "rank", metric, *(title for title, _ in extra.values()), "formula"
    return f"{table([header, *rows], right=range(len(header) - 1))}\n\n{caveat}"


def status(run: "Status") -> str:
    shown = fields(summary(run))
    return f"{shown}\n\n{_workers(run.workers)}" if run.workers else shown


def summary(run: "Status") -> dict[str, object]:
    settings = run.settings
    summary: dict[str, object] = {run.kind: run.name}
    summary["state"] = f"{run.state}, in {run.driver}" if run.driver else run.state
    if run.kind == "search":
        precision = settings["resolved"].get("precision")
        budget = f" of {settings['trials']}" if settings["trials"] else ""
        stopped = f", of which {run.stopped} stopped early" if run.stopped else ""
        piecewise = settings["space"] == "piecewise"
        space = "up to {units} joins" if piecewise else "{units}-unit functions"
        summary |= {
            "strategy": f"{{strategy}}, {space}, seed {{seed}}".format(**settings),
            "recipe": settings["recipe"] + (f", in {precision}" if precision else ""),
            "required": ", ".join(settings["require"]),
            "trained": f"{run.trained}{budget} functions{stopped}",
            "proposed": f"{run.proposed}, of which {run.screened} screened",
        }
    summary |= {
        "trials": ", ".join(f"{count} {state}" for state, count in run.counts.items() if count),
        "time": duration(run.seconds),
        "best": run.best and f"{score(run.best.score, settings['metric'])}  {run.best.formula}",
        "retries": run.retries or None,
    }
    for label, error in zip(("last error", "before that", "and before"), run.errors, strict=False):
        summary[label] = " ".join(error.split())
    return {name: value for name, value in summary.items() if value}


def _workers(workers: Sequence[Mapping[str, Any]]) -> str:
    """A line for each worker, or where they are many, for each host."""
    if len(workers) <= _MAX_LISTED:
        rows = [
            (w["host"], w["pid"], w["card"] or "", f"{w['load']:.0%}", w["formula"] or "(idle)")
            for w in workers
        ]
        return table([("host", "process", "card", "load", "training"), *rows], right=(1, 3))
    hosts = defaultdict(list)
    for worker in workers:
        hosts[worker["host"]].append(worker)
    totals = [
        (host, len(on), sum(bool(w["formula"]) for w in on), f"{fmean(w['load'] for w in on):.0%}")
        for host, on in sorted(hosts.items())
    ]
    return table([("host", "workers", "busy", "load"), *totals], right=(1, 2, 3))


def calibration(found: "Calibration") -> str:
    rows = [
        (" ".join(map(percent, sample.cheap)), percent(sample.costly), sample.formula)
        for sample in found.functions
    ]
    correlations = {
        "Spearman, with divergences last": found.spearman,
        "  among those that scored in both": found.spearman_scored,
        "  within the better half": found.spearman_better_half,
        "  between two cheap seeds": found.spearman_seeds,
    }
    summary = {k: "undefined" if v is None else f"{v:.2f}" for k, v in correlations.items()}
    if found.noise is not None:
        summary["noise between cheap seeds"] = f"{100 * found.noise:.2f} points"
    listed = table([(found.cheap, found.costly, "formula"), *rows], right=(0, 1))
    return f"{listed}\n\n{fields(summary)}"


def replay(found: "Replay") -> str:
    rows = [
        (run.seed, len(run.trained), run.diverged, f"{run.steps:,}")
        + ((f"{run.leaders[-1].score:.4g}", run.leaders[-1].formula) if run.leaders else ("", ""))
        for run in found.runs
    ]
    header = "seed", "trained", "diverged", "steps", "best", "formula"
    stages = ", ".join(map(str, found.stages))
    title = f"{found.strategy} on {found.functions:,} functions, in stages of {stages} steps"
    return f"{title}\n\n{table([header, *rows], right=range(5))}"
