"""The device, the threads and the precision that this machine offers."""

import ctypes
import math
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import torch

from actsearch.errors import InputError
from actsearch.layers.cpu.target import host

_CGROUP_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def allowed_cores() -> int:
    """The cores that affinity, Slurm and a container's quota leave to this process."""
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    slurm = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    if slurm.isdigit():
        limits.append(int(slurm))
    if _CGROUP_QUOTA.exists():
        quota, period = _CGROUP_QUOTA.read_text().split()
        if quota != "max":
            limits.append(math.ceil(int(quota) / int(period)))
    return max(1, min(limits))


def choose_device(name: str | None) -> torch.device:
    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device("cuda" if name == "gpu" else str(name))
    except RuntimeError:
        raise InputError(f"unknown device {name!r}; try cpu, cuda, cuda:1 or mps") from None
    if device.type != "cpu":
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        present = accelerator is not None and accelerator.type == device.type
        count = torch.accelerator.device_count() if present else 0
        if (device.index or 0) >= count:
            raise InputError(
                f"device {name} is not available: torch {torch.__version__} sees "
                f"{count or 'no'} {device.type} GPU{'s' * (count != 1)} on this host"
            )
    return device


def visible_cards(device: torch.device) -> list[str]:
    """The names, for CUDA_VISIBLE_DEVICES, of the allotted cards that `device` stands for."""
    count = torch.cuda.device_count() if device.type == "cuda" else 0
    names = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(count)))
    cards = names.split(",")[:count]
    return cards if device.index is None else cards[device.index : device.index + 1]


@contextmanager
def memory_errors() -> Iterator[None]:
    """Torch raises RuntimeError when it runs out of memory."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or "allocate memory" in str(error):
            raise MemoryError(str(error)) from None
        raise


@contextmanager
def tuned(device: torch.device, threads: int) -> Iterator[None]:
    """For training a built-in model."""
    keep_freed_memory()
    torch.set_num_threads(threads)
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)  # Triton launches on the current card
    torch.backends.cudnn.benchmark = True
    torch.set_flush_denormal(True)  # a denormal costs about a hundred cycles on some CPUs
    try:
        with memory_errors():
            yield
    finally:
        torch.set_flush_denormal(False)


def fast_precision(device: torch.device) -> str:
    """bf16 where the hardware computes in it; emulated, it is several times slower than fp32."""
    if device.type == "cuda":
        return "bf16" if torch.cuda.get_device_capability(device) >= (8, 0) else "fp32"
    return "bf16" if device.type == "cpu" and host().bf16 else "fp32"


def keep_freed_memory() -> None:
    """Stop glibc from giving back, and faulting in again, each step's tensors."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        trim_threshold, top_pad, mmap_max = -1, -2, -4  # from malloc.h
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(top_pad, 2**26)  # a thread's heap has this size, and is then never unmapped
        mallopt(mmap_max, 0)


def release_freed_memory() -> None:
    torch.cuda.empty_cache()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
