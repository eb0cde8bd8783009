"""Read the values of options."""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def whole(lowest: int, highest: int = 2**31 - 1) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not re.fullmatch(r"-?[0-9]{1,18}", text.strip()) or not lowest <= int(text) <= highest:
            raise ArgumentTypeError(f"{text!r} is not a whole number from {lowest} to {highest:,}")
        return int(text)

    return read


def seconds(text: str) -> float:
    """Seconds, or a duration such as `90m` or `1h30m`."""
    part = r"([0-9]+(?:\.[0-9]+)?)\s*(min|[smhd])\s*"
    words = text.strip().lower()
    words += "s" * bool(re.fullmatch(r"[0-9.]+", words))
    total = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, words))
    if not total or re.sub(part, "", words):
        raise ArgumentTypeError(f"{text!r} is not a duration such as 90s, 45m, 8h or 1h30m")
    return total


def numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list such as 0.03,0.1,0.3") from None


def operators(text: str) -> list[str]:
    """Split at the commas that are not inside brackets."""
    return [word for word in re.split(r",(?![^(]*\))", text) if word.strip()]


def name(text: str) -> str:
    if not text.strip() or not text.isprintable() or len(text) > 200:
        raise ArgumentTypeError("a name is 1 to 200 printable characters")
    return text
