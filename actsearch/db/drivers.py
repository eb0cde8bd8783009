"""Who holds a run, and whether they are still alive."""

import socket
import time

import psutil

HEARTBEAT_SECONDS = 5
_LEASE_SECONDS = 180  # for a driver on another host, whose process cannot be looked at


def this_driver() -> str:
    process = psutil.Process()
    return f"{process.pid} {process.create_time():.0f} {socket.gethostname()}"


def describe(driver: str) -> str:
    pid, _, host = driver.split(" ", 2)
    return f"process {pid} on {host}"


def is_alive(driver: str | None, heartbeat: float) -> bool:
    if driver is None:
        return False
    pid, created, host = driver.split(" ", 2)
    if host != socket.gethostname():
        return time.time() - heartbeat < _LEASE_SECONDS
    try:
        process = psutil.Process(int(pid))
        same = abs(process.create_time() - float(created)) < 2  # process numbers are reused
        return same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
