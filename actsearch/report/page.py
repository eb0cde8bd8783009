"""The report as one HTML file that needs no network, and its plots as figure files."""

import json
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from importlib.resources import files
from string import Template

import vl_convert

from actsearch.report import charts, text
from actsearch.search.findings import Findings, Rows

_FIRST_CHOSEN = 3
_BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"


@contextmanager
def bundling() -> Iterator[Future[str]]:
    """The plotting library, from another process: the call holds the GIL for seconds."""
    with ThreadPoolExecutor(1) as thread:
        command = [sys.executable, "-P", "-c", _BUNDLE]
        yield thread.submit(lambda: subprocess.check_output(command).decode())


def first_choice(functions: Rows) -> Rows:
    best = [row for row in functions if not row["reference"]][:_FIRST_CHOSEN]
    return best + [row for row in functions if row["reference"]]


def page(found: Findings, functions: Rows, chosen: Rows, library: str) -> str:
    status = found.status
    data = {
        "name": status.name if status else "Studies",
        "metric": status and status.settings["metric"],
        "summary": list(text.summary(status).items())[1:] if status else [],
        "functions": functions,
        "chosen": [row["formula"] for row in chosen],
        "overlays": charts.overlays(functions),
        "summaries": charts.summaries(found, functions),
        "config": charts.CONFIG,
    }
    assets = files(__package__) / "assets"
    html, style, script = (
        (assets / f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    # Without a "<", no text can end the script element that holds it.
    embedded = json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    return Template(html).substitute(style=style, library=library, data=embedded, script=script)


def figures(found: Findings, functions: Rows, chosen: Rows, form: str) -> dict[str, bytes]:
    """By the file's name."""
    overlays = {
        name.removesuffix("_shares"): chart | {"datasets": {"chosen": chosen}}
        for name, chart in charts.overlays(chosen).items()
    }
    drawn = {}
    for name, chart in (overlays | charts.summaries(found, functions)).items():
        spec = json.dumps({"width": 360, "height": 240, "config": charts.FILE_CONFIG} | chart)
        options: dict = {"allowed_base_urls": []} | ({"scale": 3} if form == "png" else {})
        content = getattr(vl_convert, f"vegalite_to_{form}")(spec, **options)
        drawn[f"{name}.{form}"] = content.encode() if form == "svg" else content
    return drawn
