"""A stability study's table."""

from collections.abc import Sequence

from actsearch.report import text
from actsearch.search.agreement import Stability

_FIGURES = {
    "loss": "log-loss",
    "delta1": "Δ₁",
    "delta2": "Δ₂",
    "relative_delta1": "relative Δ₁",
    "relative_positive": "relative Δ of positive",
    "disagreement": "disagreement",
    "change": "change",
}


def as_text(rows: Sequence[Stability], tolerance: float) -> str:
    groups: dict[tuple, list[Stability]] = {}
    for row in rows:
        groups.setdefault((row.recipe, row.ensemble), []).append(row)
    note = (
        "± is a 95% interval. `better` is less prediction difference than the baseline, at a loss\n"
        f"of at most {tolerance:g} in the score; the intervals of `change` hold together."
    )
    return "\n\n".join([*map(_table, groups.values()), note])


def _table(rows: Sequence[Stability]) -> str:
    first = max(rows, key=lambda row: row.score is not None)
    binary = first.relative_positive is not None
    hidden = ("delta2", "relative_delta1") if binary else ("loss", "relative_positive")
    names = {"score": first.metric} | {k: v for k, v in _FIGURES.items() if k not in hidden}
    lines = [["function", *names.values(), "verdict"]]
    for row in rows:
        verdict = (row.verdict if row.against else "baseline") + f" ({row.reason})" * bool(
            row.reason
        )
        lines.append([row.label, *(_figure(row, name) for name in names), verdict])
    models = f", ensembles of {first.ensemble}" * (first.ensemble > 1)
    return f"{first.recipe}{models}, {first.split} split\n\n{text.table(lines)}"


def _figure(row: Stability, name: str) -> str:
    if (value := getattr(row, name)) is None:
        return ""
    percent = name in ("disagreement", "change") or (name, row.metric) == ("score", "accuracy")
    scale, form = (100, ".0f" if name == "change" else ".1f") if percent else (1, ".3f")
    ends = row.intervals.get(name)
    margin = f" ±{scale * (ends[1] - ends[0]) / 2:{form}}" if ends else ""
    return f"{scale * value:{'+' * (name == 'change')}{form}}{margin}{'%' * percent}"
