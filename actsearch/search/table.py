"""A table of recorded scores, in which rows are found by function."""

import math
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cache

from actsearch.errors import InputError
from actsearch.search.formula_file import at_line, read_rows
from actsearch.space.expression import Expression
from actsearch.space.identity import FunctionIndex
from actsearch.space.mirror import mirror
from actsearch.space.parser import parse
from actsearch.space.screen import screen

_DIVERGED = ("", "nan", "na", "n/a", "null", "none", "-", "diverged")


@dataclass(eq=False)
class Entry:
    formula: str  # as the table spells it
    expression: Expression
    scores: dict[int, dict[int, float | None]] = field(default_factory=dict)  # by steps and seed

    def score(self, steps: int) -> float | None:
        """Under the lowest seed, which is all that a strategy sees."""
        return self.scores[steps][min(self.scores[steps])]


class Table:
    def __init__(self, source: str) -> None:
        spellings, read = dict[Expression, Entry](), cache(parse)
        for number, text, (steps, seed, score) in read_rows(source, ["steps", "seed", "score"]):
            with at_line(source, number):
                entry = spellings.setdefault(read(text), Entry(text, read(text)))
                by_seed = entry.scores.setdefault(_whole("steps", steps), {})
                by_seed.setdefault(_whole("seed", seed), _score(score))
        self._index = FunctionIndex()
        self._entries: dict[Expression, Entry] = {}
        for entry in spellings.values():
            if not screen(entry.expression):
                first = self._entries.setdefault(self._index.add(entry.expression), entry)
                first.scores = entry.scores | first.scores
        if not self._entries:
            raise InputError(f"{source} has no row of a trainable function")
        self.entries = list(self._entries.values())
        self.steps = sorted({steps for entry in self.entries for steps in entry.scores})
        self._found: dict[str, Entry | None] = {}

    def find(self, text: str) -> Entry | None:
        """The function's rows, or else its mirror's."""
        if text not in self._found:
            expression = parse(text)
            known = self._index.find(expression) or self._index.find(mirror(expression))
            self._found[text] = self._entries[known] if known else None
        return self._found[text]


def _whole(column: str, cell: str) -> int:
    # 10,000 is a whole number with a separator, as 10.000 is: no count has three decimals.
    digits = re.sub(r"[.,]0{1,2}$|[.,'_\s](?=[0-9]{3}(?![0-9]))", "", cell)
    if not re.fullmatch(r"-?[0-9]{1,18}", digits):
        raise InputError(f"{column} must be a whole number, not {cell!r}")
    return int(digits)


def _score(cell: str) -> float | None:
    cell = unicodedata.normalize("NFKC", cell)
    if cell.lower() in _DIVERGED:
        return None
    if re.fullmatch(r"-?[1-9][0-9]{0,2},[0-9]{3}", cell):
        raise InputError(
            f"the comma in the score {cell} is ambiguous; use a decimal point, or none"
        )
    try:
        score = float(cell.removesuffix("%").replace(",", ".").replace("−", "-"))
    except ValueError:
        raise InputError(f"a score is a number, or empty for a divergence, not {cell!r}") from None
    return score / (100 if cell.endswith("%") else 1) if math.isfinite(score) else None
