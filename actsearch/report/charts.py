"""The plots, as Vega-Lite specifications: the page draws them, and so do the figure files."""

from collections.abc import Sequence
from typing import Any

from actsearch.report.shapes import X
from actsearch.search.findings import Findings, Rows

Chart = dict[str, Any]

PALETTE = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#7a5195", "#777777", "#8dbf2e", "#b2182b", "#8c613c", "#000000"),
)
CONFIG: Chart = {
    "font": "sans-serif",
    "view": {"stroke": None},
    "axis": {"gridColor": "#e8e8e8", "titleFontWeight": "normal", "labelLimit": 150},
    "legend": {"orient": "bottom", "title": None, "labelLimit": 320},
    "title": {"anchor": "start", "fontSize": 14, "subtitleColor": "#555"},
    "range": {"category": PALETTE},
}
# A file, unlike a page, grows to hold whole formulas.
FILE_CONFIG = CONFIG | {part: CONFIG[part] | {"labelLimit": 2000} for part in ("axis", "legend")}
_VERDICTS = {"domain": ["better", "no evidence", "worse"], "range": ["#009e73", "#777", "#d55e00"]}


def overlays(functions: Rows) -> dict[str, Chart]:
    """Of the data set `chosen`, which holds rows like these. Plots that none has are left out."""
    grid = [{"calculate": f"sequence({X[0]}, {X[-1] + 1e-9}, {X[1] - X[0]})", "as": "x"}]
    charts = {
        "value": _lines("Function, at the start", "x", "value", "x", "f(x)", grid),
        "slope": _lines("Derivative", "x", "slope", "x", "f′(x)", grid),
        "losses": _lines("Learning curve", "steps", "losses", "step", "training loss"),
        **{
            f"{name}_shares": _lines(title, f"{name}_bins", f"{name}_shares", axis, "density")
            for name, title, axis in (
                ("input", "Pre-activations after training", "x"),
                ("parameter", "First parameter after training", "value"),
            )
        },
    }
    return {name: chart for name, chart in charts.items() if any(f.get(name) for f in functions)}


def summaries(found: Findings, functions: Rows) -> dict[str, Chart]:
    metric = found.status.settings["metric"] if found.status else ""
    charts = {
        "progress": _progress(found.progress, functions, metric),
        "operators": _operators(found.operators),
        "cost": _scatter(
            "Score against cost",
            [_pick(f, "formula", "kind", "score", "cost") for f in functions if "cost" in f],
            _number("cost", "nanoseconds per value, on one CPU thread"),
            _number("score", metric),
        ),
        "trade-off": _scatter(
            "Score against prediction difference",
            [_pick(f, "formula", "kind", "quality", "delta1") for f in functions if "delta1" in f],
            _number("delta1", "Δ₁"),
            _number("quality", "score"),
        ),
    }
    charts |= {name: _verdicts(name, rows) for name, rows in found.verdicts.items()}
    charts |= {name: _stability(name, rows) for name, rows in found.stability.items()}
    return {name: chart for name, chart in charts.items() if chart["data"]["values"]}


def _number(field: str, title: str, **more: Any) -> Chart:
    return {"field": field, "type": "quantitative", "title": title, "scale": {"zero": False}} | more


def _name(field: str, **more: Any) -> Chart:
    return {"field": field, "type": "nominal", "title": None} | more


def _pick(row: dict, *keys: str) -> dict:
    return {key: row[key] for key in keys}


def _lines(title: str, x: str, y: str, across: str, up: str, before: Sequence = ()) -> Chart:
    return {
        "title": title,
        "data": {"name": "chosen"},
        "transform": [{"filter": f"datum.{y}"}, *before, {"flatten": [x, y]}],
        "mark": {"type": "line", "interpolate": "step" if "shares" in y else "linear"},
        "encoding": {
            "x": _number(x, across),
            "y": _number(y, up),
            "color": _name("formula", sort=None, legend={"direction": "vertical"}),
        },
    }


def _progress(points: Rows, functions: Rows, metric: str) -> Chart:
    references = [f for f in functions if f["reference"] and f["score"] is not None]
    x, y = _number("minutes", "minutes of training, over all workers"), _number("score", metric)
    return {
        "title": "Best score against compute",
        "data": {"values": points},
        "layer": [
            {
                "data": {"values": [_pick(f, "formula", "score") for f in references]},
                "mark": {"type": "rule", "color": "#777"},
                "encoding": {"y": y, "strokeDash": _name("formula")},
            },
            {
                "mark": {"type": "line", "interpolate": "step-after", "point": True},
                "encoding": {"x": x, "y": y},
            },
        ],
    }


def _operators(shares: Rows) -> Chart:
    return {
        "title": {"text": "Operators in use", "subtitle": "by the order in which functions came"},
        "data": {"values": shares},
        "height": {"step": 13},
        "mark": {"type": "rect", "tooltip": True},
        "encoding": {
            "x": _name("functions", sort={"field": "start", "op": "min"}, axis={"labelAngle": -30}),
            "y": _name("operator", sort={"field": "share", "op": "sum", "order": "descending"}),
            "color": _number("share", "", legend={"format": "%"}, scale={"scheme": "blues"}),
        },
    }


def _scatter(title: str, rows: Rows, x: Chart, y: Chart) -> Chart:
    return {
        "title": title,
        "data": {"values": rows},
        "mark": {"type": "circle", "size": 70},
        "encoding": {"x": x, "y": y, "color": _name("kind"), "tooltip": _name("formula")},
    }


def _verdicts(name: str, rows: Rows) -> Chart:
    several = len({row["recipe"] for row in rows}) > 1
    values = [
        _pick(row, "difference", "low", "high", "verdict", "median", "against")
        | {"function": f"{row['recipe']}: " * several + row["label"]}
        for row in rows
        if row["against"]
    ]
    rivals = ", ".join(dict.fromkeys(value["against"] for value in values))
    x = _number("difference", f"difference in {rows[0]['metric']}", scale={"zero": True})
    return {
        "title": {"text": "Re-evaluation", "subtitle": [_about(name, rows), f"against {rivals}"]},
        "data": {"values": values},
        "height": {"step": 18},
        "encoding": {"y": _name("function", sort=None), "color": _name("verdict", scale=_VERDICTS)},
        "layer": [
            {"mark": "rule", "encoding": {"x": x | {"field": "low"}, "x2": {"field": "high"}}},
            {"mark": {"type": "circle", "tooltip": {"content": "data"}}, "encoding": {"x": x}},
        ],
    }


def _stability(name: str, rows: Rows) -> Chart:
    def value(row: dict) -> dict:
        key = "delta1" if row["relative_positive"] is None else "relative_positive"
        low, high = row["intervals"].get(key, [row[key]] * 2)
        label = row["label"] + f", ensemble of {row['ensemble']}" * (row["ensemble"] > 1)
        ends = {"function": label, "difference": row[key], "low": low, "high": high}
        return _pick(row, "score", "verdict", "recipe") | ends

    x, colour = _number("difference", "prediction difference"), {"direction": "vertical"}
    return {
        "title": {"text": "Stability", "subtitle": _about(name, rows)},
        "data": {"values": [value(row) for row in rows if row["score"] is not None]},
        "encoding": {
            "y": _number("score", rows[0]["metric"]),
            "color": _name("function", sort=None, legend=colour, scale={"scheme": "tableau10"}),
        },
        "layer": [
            {"mark": "rule", "encoding": {"x": x | {"field": "low"}, "x2": {"field": "high"}}},
            {"mark": {"type": "circle", "tooltip": {"content": "data"}}, "encoding": {"x": x}},
        ],
    }


def _about(name: str, rows: Rows) -> str:
    return f"{', '.join(dict.fromkeys(row['recipe'] for row in rows))} ({name})"
