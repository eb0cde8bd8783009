"""The `export` command."""

from argparse import Namespace
from pathlib import Path
from statistics import median

from actsearch.errors import InputError
from actsearch.layers.export import is_export, module_source
from actsearch.space.parser import parse


def export(args: Namespace) -> tuple[object, str]:
    if not (args.formula or args.search):
        raise InputError("name the formula to export, or a --search to take the best of")
    formula, values = args.formula, {}
    if args.learned or not formula:
        from actsearch.search import results

        formula = (
            parse(formula).text if formula else results.finalists(args.db, args.search, 1)[0][0]
        )
        if args.learned and parse(formula).parameters:
            sites = results.learned(args.db, args.search, formula)
            values = {name: [median(medians)] for name, medians in sites.items()}
    expression = parse(formula)
    source = module_source(expression, values, only=args.only)
    data = {"formula": expression.text, "source": source, "output": args.output}
    if not args.output:
        return data, source.rstrip()
    path = Path(args.output).expanduser()
    if path.is_file() and path.stat().st_size and not is_export(path.read_bytes()):
        raise InputError(f"{path} exists and is not an export; choose another name")
    path.write_text(source, encoding="utf-8")
    return data, f"Wrote {path}"
