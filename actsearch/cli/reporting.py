"""The `report` command."""

from argparse import Namespace
from pathlib import Path

from actsearch.errors import InputError, unknown
from actsearch.report.functions import described
from actsearch.report.page import bundling, figures, first_choice, page
from actsearch.search.findings import findings
from actsearch.space.parser import parse


def report(args: Namespace) -> tuple[object, str]:
    output = Path(args.output).expanduser()
    if output.suffix.lower() not in (".html", ".htm") or not output.parent.is_dir():
        raise InputError(f"cannot write the report to {output}: give an .html file in a folder")
    if strangers := set(args.format) - {"png", "svg", "pdf"}:
        raise unknown("format", min(strangers), ("png", "svg", "pdf"))
    with bundling() as library:
        found = findings(args.db, args.name, args.n)
        functions = described(found)
        listed, wanted = {f["formula"]: f for f in functions}, [parse(f).text for f in args.choose]
        if unlisted := [formula for formula in wanted if formula not in listed]:
            raise InputError(f"{unlisted[0]} is not among the {len(listed)} in the report")
        chosen = [listed[formula] for formula in wanted] or first_choice(functions)
        written = {output: page(found, functions, chosen, library.result()).encode()}
    if args.figures:
        (folder := Path(args.figures).expanduser()).mkdir(parents=True, exist_ok=True)
        for form in args.format:
            written |= {folder / k: v for k, v in figures(found, functions, chosen, form).items()}
    for path, content in written.items():
        path.write_bytes(content)
    return {"files": [*map(str, written)]}, "\n".join(f"Wrote {path}" for path in written)
