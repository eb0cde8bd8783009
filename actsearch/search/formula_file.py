"""Read formulas from a file: one to a line, or in a CSV file with a `formula` column."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from actsearch.errors import InputError
from actsearch.space.expression import Expression
from actsearch.space.parser import parse
from actsearch.textfile import read_text

MAX_BYTES = 50_000_000

_HEADER = re.compile(r'(?:^|([,;\t|]))\s*"?formulas?"?\s*(?:$|([,;\t|]))', re.IGNORECASE)
_QUOTES = "\"'“”‘’`"  # an apostrophe also is what keeps -x from being a spreadsheet's formula


def read_formulas(source: str) -> list[Expression]:
    expressions = []
    for number, text, _ in read_rows(source):
        with at_line(source, number):
            expressions.append(parse(text))
    if not expressions:
        raise InputError(f"{source} has no formulas")
    return expressions


@contextmanager
def at_line(source: str, number: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}, line {number}: {error}") from None


def read_rows(source: str, columns: Sequence[str] = ()) -> Iterator[tuple[int, str, list[str]]]:
    """For each row with a formula: its line number, the formula, and the cells of `columns`."""
    content = read_text(Path(source).expanduser(), MAX_BYTES)
    for number, (cell, *others) in _cells(content, source, ["formula", *columns]):
        if text := cell.partition("#")[0].strip().strip(",;").strip().strip(_QUOTES).strip():
            yield number, text, others


def _cells(content: str, source: str, columns: list[str]) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(content, newline=None).readlines()
    headers = ((i, _HEADER.search(line.partition("#")[0].strip())) for i, line in enumerate(lines))
    start, header = next(((i, found) for i, found in headers if found), (-1, None))
    if not (delimiter := header and (header[1] or header[2])):
        if len(columns) > 1:
            raise InputError(f"{source} has no header with the columns {', '.join(columns)}")
        yield from ((i, [line]) for i, line in enumerate(lines[start + 1 :], start + 2))
        return
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    try:
        names = [name.strip().lower().removesuffix("s") for name in next(reader)]
        for column in columns:
            if (count := names.count(column.removesuffix("s"))) != 1:
                raise csv.Error(f"the header needs one column named {column}, and has {count}")
        places = [names.index(column.removesuffix("s")) for column in columns]
        for row in reader:
            if any(row[len(names) :]):
                raise csv.Error("more fields than the header has; put the formula in quotes")
            if len(row) > places[0] and not row[0].lstrip().startswith("#"):
                if len(row) > max(places):
                    yield start + reader.line_num, [row[place].strip() for place in places]
                elif len(row) > 1:  # a lone cell is a footnote
                    raise csv.Error("fewer fields than the header has")
    except csv.Error as error:
        raise InputError(f"{source}, line {start + reader.line_num}: {error}") from None
