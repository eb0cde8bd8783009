"""What the report knows of each function in the ranking."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from actsearch.layers.cost import nanoseconds_per_value
from actsearch.layers.export import export
from actsearch.report import text
from actsearch.report.mathml import mathml
from actsearch.report.shapes import shape
from actsearch.search.findings import Findings, Rows
from actsearch.space.parser import parse

COSTED = 12  # of the best, besides the references: each needs its kernels compiled


def described(found: Findings) -> Rows:
    metric = found.status.settings["metric"] if found.status else ""
    return [_described(entry, metric) for entry in found.functions]


def _described(entry: dict[str, Any], metric: str) -> dict[str, Any]:
    expression, metrics = parse(entry["formula"]), entry["metrics"] or {}
    row = {key: entry[key] for key in ("rank", "formula", "score", "reference")}
    row |= {
        key: metrics[key] for key in ("quality", "delta1") if metrics.keys() > {"delta1", "quality"}
    }
    row |= {name: _rounded(curve) for name, curve in shape(expression).items()}
    row |= {
        "kind": "reference" if entry["reference"] else "candidate",
        "shown": text.score(entry["score"], metric),
        "parameters": len(expression.parameters),
        "math": mathml(expression),
        "export": export(expression),
    }
    if entry["score"] is not None and (entry["reference"] or entry["rank"] <= COSTED):
        row["cost"] = round(nanoseconds_per_value(entry["formula"]), 2)
    if entry["curve"]:
        row["steps"], row["losses"] = zip(*entry["curve"], strict=True)
    histograms = (entry["artifacts"] or {}).get("histograms", {})
    for name, key in (("input", "x"), *(("parameter", key) for key in expression.parameters[:1])):
        if key in histograms:
            low, high, counts = histograms[key]
            width = (high - low) / len(counts)
            row[f"{name}_bins"] = _rounded(low + width * (np.arange(len(counts)) + 0.5))
            row[f"{name}_shares"] = _rounded(np.divide(counts, max(1, sum(counts)) * width))
    return row


def _rounded(values: Iterable[float]) -> list[float | None]:
    return [float(f"{value:.4g}") if value == value else None for value in values]
