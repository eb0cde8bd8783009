"""Wait for a database that is locked or restarting."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from actsearch.errors import ActsearchError

MAX_SECONDS = 1800.0
_CALM_SECONDS = 60  # without an error, after which the next one begins another outage

T = TypeVar("T")

_log = logging.getLogger(__name__)


class Unavailable(ActsearchError):
    """The database may answer again later. `reached` is false if it refused the connection."""

    def __init__(self, message: str, reached: bool) -> None:
        super().__init__(message)
        self.reached = reached


def patiently(work: Callable[[], T]) -> T:
    """Repeat `work` until it ends. An address that has never answered is an error at once."""
    began = latest = -float("inf")
    while True:
        try:
            return work()
        except Unavailable as error:
            now = time.monotonic()
            if now - latest > _CALM_SECONDS:
                if not error.reached:
                    raise
                began = now
                _log.warning("Waiting for %s", error)
            if now - began > MAX_SECONDS:
                raise
            time.sleep(min(0.1 + (now - began) / 4, 10))
            latest = time.monotonic()
