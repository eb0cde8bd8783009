"""Each way to take a training step, in a process of its own: they tune the allocator apart."""

import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import torch
from torch import nn

from actsearch import parse
from actsearch.evaluation import hardware
from actsearch.evaluation.child import DTYPES
from actsearch.evaluation.data.batches import Images
from actsearch.evaluation.settings import Settings
from actsearch.evaluation.training import prepare
from actsearch.records import Seeds
from benchmarks.peers import eager_model, peer_step

NAMES = ("product", "eager fp32", "eager bf16", "compile", "convolutions")

_step: Callable[[], object]


def _product(formula: str, settings: Settings, device: torch.device) -> Callable[[], object]:
    hardware.keep_freed_memory()
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    rng = np.random.default_rng(0)
    arrays = {
        "train_images": rng.integers(256, size=(5000, 3, 32, 32), dtype=np.uint8),
        "train_labels": rng.integers(10, size=5000),
    }
    images = Images(arrays, settings.resolution, settings.validation, device)
    child = prepare(parse(formula), settings, Seeds(0, 0), images)
    # At a rate of 0 no candidate diverges, and the step does the same work.
    picks, rate = child.batches.picks(0), torch.zeros((), device=device)
    return lambda: child.step(next(picks), rate)


def _convolutions(settings: Settings, device: torch.device) -> Callable[[], object]:
    """Torch's convolutions and their gradients, with nothing between them."""
    hardware.keep_freed_memory()
    torch.backends.cudnn.benchmark = True
    model, layers, tensors = eager_model(parse("relu"), settings), [], {}
    hooks = [
        conv.register_forward_hook(lambda c, x, y: layers.append((c, x[0].shape, y.shape)))
        for conv in model.modules()
        if isinstance(conv, nn.Conv2d)
    ]
    model(torch.zeros(2, 3, settings.resolution, settings.resolution))
    for hook in hooks:
        hook.remove()
    form = {
        "device": device,
        "dtype": DTYPES[settings.precision],
        "memory_format": torch.channels_last,
    }
    model.to(**form)
    for _, *shapes in layers:
        for shape in set(shapes) - set(tensors):
            noise = torch.randn(settings.batch_size, *shape[1:]).to(**form)
            tensors[shape] = noise.requires_grad_(shape[1] > 3)

    def step() -> None:
        for conv, before, after in layers:
            x = tensors[before]
            torch.autograd.grad(conv(x), [conv.weight] + [x] * x.requires_grad, tensors[after])

    return step


def _set_up(name: str, formula: str, settings: Settings, device_name: str, threads: int) -> float:
    global _step
    torch.set_num_threads(threads)
    device, began = torch.device(device_name), time.perf_counter()
    settings = replace(settings, precision=hardware.fast_precision(device))
    if name == "product":
        _step = _product(formula, settings, device)
    elif name == "convolutions":
        _step = _convolutions(settings, device)
    else:
        bf16 = name == "eager bf16" or (name == "compile" and settings.precision == "bf16")
        _step = peer_step(parse(formula), settings, device, bf16, name == "compile")
    _time(1)
    return time.perf_counter() - began


def _time(steps: int) -> float:
    began = time.perf_counter()
    for _ in range(steps):
        _step()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return (time.perf_counter() - began) / steps


def _peak_bytes() -> int:
    if torch.cuda.is_initialized():
        return torch.cuda.max_memory_allocated()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


class Contestant(ProcessPoolExecutor):
    """Its methods return futures, so that several can share a card."""

    def __init__(self, name: str, device: str, threads: int) -> None:
        super().__init__(1, get_context("spawn"))
        self.name, self._place = name, (device, threads)

    def set_up(self, formula: str, settings: Settings):
        """Seconds until the first step is done."""
        return self.submit(_set_up, self.name, formula, settings, *self._place)

    def time(self, steps: int):
        """Seconds a step."""
        return self.submit(_time, steps)

    def peak_bytes(self):
        return self.submit(_peak_bytes)
