"""Read the values of options."""

import re
import tomllib
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any, TypeVar

from actsearch.errors import InputError
from actsearch.search.option_values import name_of, seconds_of

T = TypeVar("T")


def whole(lowest: int, highest: int = 2**31 - 1) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not re.fullmatch(r"-?[0-9]{1,18}", text.strip()) or not lowest <= int(text) <= highest:
            raise ArgumentTypeError(f"{text!r} is not a whole number from {lowest} to {highest:,}")
        return int(text)

    return read


def numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list such as 0.03,0.1,0.3") from None


def sweep(text: str) -> tuple[str, list[float]]:
    name, equals, listed = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} is not like beta=0.5,1,2")
    return name.strip().lower().replace("β", "beta"), numbers(listed)


def words(text: str) -> list[str]:
    """Split at the commas that are neither inside brackets nor between starting values."""
    pieces: list[str] = []
    for piece in text.split(","):
        if pieces and (
            pieces[-1].count("(") > pieces[-1].count(")") or re.match(r"\s*\w+\s*=", piece)
        ):
            pieces[-1] += f",{piece}"
        else:
            pieces.append(piece)
    return [piece for piece in pieces if piece.strip()]


def setting(text: str) -> tuple[str, Any]:
    """A value is read as in a recipe file, and is text if it is nothing else."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    spelled = re.sub(r"^(-?)\.(?=[0-9])", r"\g<1>0.", value)
    try:
        read = tomllib.loads(f"v = {spelled.lower() if value in ('True', 'False') else spelled}")[
            "v"
        ]
    except (tomllib.TOMLDecodeError, RecursionError):
        return key, value
    return key, read if isinstance(read, int | float | str | list | dict) else value  # not a date


def _for_argparse(read: Callable[[str], T]) -> Callable[[str], T]:
    def wrapped(text: str) -> T:
        try:
            return read(text)
        except InputError as error:
            raise ArgumentTypeError(error) from None

    return wrapped


seconds, name = _for_argparse(seconds_of), _for_argparse(name_of)
