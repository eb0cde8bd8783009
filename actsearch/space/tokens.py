"""Split a formula into tokens, as typed on a keyboard or pasted from a paper."""

import re
import unicodedata
from typing import NamedTuple

from actsearch.errors import InputError

MAX_LENGTH = 500_000

_GREEK = {"α": "alpha", "β": "beta", "σ": "sigmoid", "ε": "eps", "π": "pi", "√": "sqrt"}
_SIGNS = {"**": "^", "−": "-", "–": "-", "÷": "/", **dict.fromkeys("·×⋅∙∗", "*")}
_TOKEN = re.compile(
    r"""(?P<space>[\s\u200b\ufeff]+)
    | (?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)
    | (?P<letter>[αβ][0-9₀-₉]*|[σεϵπ√])
    | (?P<name>[A-Za-z_][A-Za-z0-9_]*)
    | (?P<exponent>[⁰¹²³⁴-⁹]+)
    | (?P<sign>\*\*|[-+*/^(),;=|−–÷·×⋅∙∗])""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str  # "number", "name", "letter" (a Greek name), "exponent", "sign" or "end"
    text: str
    position: int


def error_at(text: str, position: int, problem: str, hint: str = "") -> InputError:
    """A one-line error that quotes the formula around `position`, with a mark there."""
    start, stop = max(0, position - 30), position + 30
    excerpt = f"{'…' * (start > 0)}{text[start:position]}▸{text[position:stop]}"
    excerpt += "…" * (stop < len(text))
    return InputError(f"{problem} at column {position + 1} of {excerpt!r}{hint}")


def tokenize(text: str) -> list[Token]:
    if len(text) > MAX_LENGTH:
        raise InputError(f"the formula is longer than {MAX_LENGTH:,} characters")
    tokens, position = [], 0
    while position < len(text):
        match = _TOKEN.match(text, position)
        if not match:
            raise error_at(text, position, f"unexpected {text[position]!r}")
        kind, word = str(match.lastgroup), unicodedata.normalize("NFKC", match[0]).lower()
        if kind == "letter":
            word = _GREEK[word[0]] + word[1:]
        if kind != "space":
            tokens.append(Token(kind, _SIGNS.get(word, word), position))
        position = match.end()
    return [*tokens, Token("end", "", len(text))]
