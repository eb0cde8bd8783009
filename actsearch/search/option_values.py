"""Option values that the command line and the Python functions read alike."""

import re

from actsearch.errors import InputError

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def seconds_of(duration: str | float) -> float:
    """Seconds, or a duration such as `90m` or `1h30m`."""
    part = r"([0-9]+(?:\.[0-9]+)?)\s*(min|[smhd])\s*"
    words = str(duration).strip().lower()
    words += "s" * bool(re.fullmatch(r"[0-9.]+", words))
    total = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, words))
    if not total or re.sub(part, "", words):
        raise InputError(f"{duration!r} is not a duration such as 90s, 45m, 8h or 1h30m")
    return total


def name_of(text: str) -> str:
    if not text.strip() or not text.isprintable() or len(text) > 200:
        raise InputError("a name is 1 to 200 printable characters")
    return text
