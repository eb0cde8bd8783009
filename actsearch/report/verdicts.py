"""A re-evaluation's tables, for the terminal and as Markdown, LaTeX, CSV and JSON."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict

from actsearch.report import text
from actsearch.search.statistics import MAX_SEEDS
from actsearch.search.verdict import ACCURACY, Row
from actsearch.space.parser import parse

Table = tuple[str, list[list[str]]]  # a caption, and the rows under their header
Style = Callable[[str], str]

_LATEX = {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "±": r"$\pm$"}
_LATEX |= {sign: f"${sign}$" for sign in "<>|"} | {sign: "\\" + sign for sign in "&%$#_{}"}
_LATEX |= {"[": "{[}", "*": "{*}"}  # after a line break these would be its arguments


def tables(rows: Sequence[Row], function: Style = str, plain: Style = str) -> list[Table]:
    """`function` styles the functions' labels, and `plain` all other text."""
    recipes = list(dict.fromkeys(row.recipe for row in rows))
    by_label: dict[str, list[Row]] = {}
    for row in rows:
        by_label.setdefault(row.label, []).append(row)
    seeds, rates = len(rows[0].scores), len({(row.learning_rate, row.init) for row in rows}) > 1

    medians = [["function", *map(plain, recipes)]]
    medians += [
        [function(k), *(_figure(r, r.median, ".1") or "diverged" for r in v)]
        for k, v in by_label.items()
    ]
    verdicts = [["function", "recipe", "median", "spread", "against", "difference", "interval"]]
    verdicts[0] += ["rate"] * rates + ["verdict"]
    for row in sorted(rows, key=lambda row: recipes.index(row.recipe)):
        low, high, difference = (
            _figure(row, v, "+.2") for v in (row.low, row.high, row.difference)
        )
        interval = low and f"{low} to {high}"
        cells = [plain(row.recipe), _figure(row, row.median), _figure(row, row.spread)]
        cells += [function(row.against) if row.against else "", difference]
        rate = f"{row.learning_rate or 0:g}" + f", {row.init}" * (row.init not in ("he", ""))
        verdicts.append([function(row.label), *cells, interval, *[rate] * rates, _verdict(row)])
    signs = [["function", "baseline", "wins/ties/losses", "p"]]
    signs += [
        [function(label), function(r.baseline), f"{r.wins}/{r.ties}/{r.losses}", f"{r.p:.3g}"]
        for label, (row, *_) in by_label.items()
        for r in row.across_models
        if r.wins + r.ties + r.losses > 1
    ]
    names = dict.fromkeys(row.metric for row in rows)
    metrics = " and ".join("Test accuracy in percent" if n == ACCURACY else n for n in names)
    metrics += "".join(f" ({signature})" for signature in {row.signature for row in rows} - {""})
    keys = list(dict.fromkeys(key for row in rows for key in row.others))
    others = [["function", "recipe", *map(plain, keys)]]
    for row in (row for row in rows if row.others):
        figures = (f"{row.others[key]:.4g}" if key in row.others else "" for key in keys)
        others.append([function(row.label), plain(row.recipe), *figures])
    listed = [
        (f"{metrics}, median of {seeds} seed{'s' * (seeds > 1)}", medians),
        ("Further metrics, median of the seeds that did not diverge", others),
        ("Paired with the best baseline; the intervals hold together at 95%", verdicts),
        ("Across types of model, with a one-sided sign test", signs),
    ]
    return [(plain(caption), table) for caption, table in listed if len(table) > 1]


def _figure(row: Row, value: float | None, form: str = ".2") -> str:
    if value is None:
        return ""
    return f"{100 * value:{form}f}" if row.metric == ACCURACY else f"{value:{form[:-1]}4g}"


def _verdict(row: Row) -> str:
    notes = [f"{row.diverged} of {len(row.scores)} diverged"] * (row.diverged > 0)
    if row.against and row.verdict == "no evidence":
        if row.low is None:
            notes.append("one seed shows no spread; use 5")
        else:
            needed = f"about {row.seeds_needed}" if row.seeds_needed else f"over {MAX_SEEDS}"
            notes.append(f"{needed} seeds would decide")
    return (row.verdict if row.against else "best baseline") + f" ({'; '.join(notes)})" * bool(
        notes
    )


def as_text(rows: Sequence[Row]) -> str:
    return "\n\n".join(f"{caption}\n\n{text.table(table)}" for caption, table in tables(rows))


def as_markdown(rows: Sequence[Row]) -> str:
    def plain(words: str) -> str:
        return re.sub(r"[\\`*_<>\[\]|&$~]", r"\\\g<0>", " ".join(words.split()))

    blocks = []
    for caption, (header, *body) in tables(rows, lambda label: f"`{label}`", plain):
        lines = [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *body)]
        blocks += [f"{caption}:", "\n".join(lines)]
    return "\n\n".join(blocks)


def as_latex(rows: Sequence[Row]) -> str:
    from actsearch.space.symbolic import latex  # sympy is slow to import

    def plain(words: str) -> str:
        return "".join(_LATEX.get(letter, letter) for letter in " ".join(words.split()))

    def function(label: str) -> str:
        typeset = None if label.isidentifier() else latex(parse(label))
        starts = label.partition(";")[2]
        return f"${typeset}${plain(starts) and ', ' + plain(starts)}" if typeset else plain(label)

    lines = [r"% Needs \usepackage{amsmath}."]
    for caption, (header, *body) in tables(rows, function, plain):
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{caption}.}}"]
        lines += [rf"\begin{{tabular}}{{{'l' * len(header)}}}", r"\hline"]
        lines += [" & ".join(header) + r" \\ \hline", *(" & ".join(r) + r" \\" for r in body)]
        lines += [r"\hline", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines)


def as_csv(rows: Sequence[Row]) -> str:
    def cell(value: object) -> object:
        # A spreadsheet would compute such text, unless an apostrophe comes first.
        computed = isinstance(value, str) and value.lstrip().startswith(tuple("=+-@"))
        return f"'{value}" if computed else value

    buffer = io.StringIO()
    columns = [
        name for name, value in asdict(rows[0]).items() if not isinstance(value, list | dict)
    ]
    writer = csv.writer(buffer, lineterminator="\n")
    keys = list(dict.fromkeys(key for row in rows for key in row.others))
    writer.writerow(columns + keys + [f"seed_{i}" for i, _ in enumerate(rows[0].scores, 1)])
    for row in rows:
        cells = (cell(getattr(row, name)) for name in columns)
        writer.writerow([*cells, *map(row.others.get, keys), *row.scores])
    return buffer.getvalue().removesuffix("\n")


def as_json(rows: Sequence[Row]) -> str:
    return json.dumps([asdict(row) for row in rows], indent=2)


FORMATS = {
    "text": as_text,
    "markdown": as_markdown,
    "latex": as_latex,
    "csv": as_csv,
    "json": as_json,
}
SUFFIXES = {".txt": "text", ".md": "markdown", ".tex": "latex", ".csv": "csv", ".json": "json"}
