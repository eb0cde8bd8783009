"""Read a list of formulas: one to a line, or the `formula` column of a CSV file."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from actsearch.errors import InputError
from actsearch.space.expression import Expression
from actsearch.space.parser import parse
from actsearch.textfile import read_text

MAX_BYTES = 10_000_000

_HEADER = re.compile(r'(?:^|([,;\t|]))\s*"?formulas?"?\s*(?:$|([,;\t|]))', re.IGNORECASE)
_QUOTES = "\"'“”‘’`"  # an apostrophe also is what keeps -x from being a spreadsheet's formula


def read_formulas(source: str) -> list[Expression]:
    expressions = []
    for number, cell in _cells(read_text(Path(source).expanduser(), MAX_BYTES), source):
        text = cell.partition("#")[0].strip().strip(",;").strip().strip(_QUOTES).strip()
        try:
            expressions += [parse(text)] if text else []
        except InputError as error:
            raise InputError(f"{source}, line {number}: {error}") from None
    if not expressions:
        raise InputError(f"{source} has no formulas")
    return expressions


def _cells(content: str, source: str) -> Iterator[tuple[int, str]]:
    lines = io.StringIO(content, newline=None).readlines()
    headers = ((i, _HEADER.search(line.partition("#")[0].strip())) for i, line in enumerate(lines))
    start, header = next(((i, found) for i, found in headers if found), (-1, None))
    delimiter = header and (header[1] or header[2])
    if not delimiter:
        yield from enumerate(lines[start + 1 :], start + 2)
        return
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    try:
        names = [name.strip().lower().removesuffix("s") for name in next(reader)]
        for row in reader:
            if any(row[len(names) :]):
                raise csv.Error("more fields than the header has; put the formula in quotes")
            if len(row) > names.index("formula") and not row[0].lstrip().startswith("#"):
                yield start + reader.line_num, row[names.index("formula")]
    except csv.Error as error:
        raise InputError(f"{source}, line {start + reader.line_num}: {error}") from None
