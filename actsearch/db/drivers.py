"""Who holds a run, and whether they are still alive."""

import itertools
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

HEARTBEAT_SECONDS = 2.0
LEASE_SECONDS = 60.0  # for a driver on another host, whose process cannot be looked at

_claims = itertools.count()
_active: set[str] = set()


@contextmanager
def new_driver() -> Iterator[str]:
    """A process can outlive its claim without having reached the database to say so."""
    process = psutil.Process()
    driver = f"{process.pid}:{next(_claims)} {process.create_time():.0f} {socket.gethostname()}"
    _active.add(driver)
    try:
        yield driver
    finally:
        _active.remove(driver)


def describe(driver: str) -> str:
    pid, _, host = _parts(driver)
    return f"process {pid} on {host}"


def is_remote(driver: str) -> bool:
    return _parts(driver)[2] != socket.gethostname()


def is_alive(driver: str | None, heartbeat: float) -> bool:
    if driver is None:
        return False
    if is_remote(driver):
        return time.time() - heartbeat < LEASE_SECONDS
    pid, created, _ = _parts(driver)
    if pid == os.getpid():
        return driver in _active
    try:
        process = psutil.Process(pid)
        same = abs(process.create_time() - created) < 2  # process numbers are reused
        return same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _parts(driver: str) -> tuple[int, float, str]:
    claim, created, host = driver.split(" ", 2)
    return int(claim.partition(":")[0]), float(created), host
