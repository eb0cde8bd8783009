"""Errors that the command line shows as one line, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class ActsearchError(Exception):
    """Something stopped the work, and the message names the cause."""


class InputError(ActsearchError, ValueError):
    """A formula, option or file cannot be used as given."""


class KernelMismatch(ActsearchError):
    """Generated code disagrees with plain torch. It must never become a function's score."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} differs from plain torch's: a fault in actsearch, please report it"
        )


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about a misspelt word; empty if nothing known is close."""
    close = get_close_matches(word, list(known), n=1)
    return f"; did you mean '{close[0]}'?" if close else ""


def unknown(kind: str, word: str, known: Iterable[str]) -> InputError:
    names = list(known)
    hint = suggestion(word, names) or f"; choose from {', '.join(names)}"
    return InputError(f"unknown {kind} {word!r}{hint}")
