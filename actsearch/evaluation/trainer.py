"""Train a child to its outcome."""

import io
import math
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Protocol

import torch

from actsearch.errors import ActsearchError
from actsearch.evaluation import hardware
from actsearch.evaluation.builtin import BuiltIn
from actsearch.records import Context, Diverged, Scored

_CURVE_POINTS = 50
_STEPS_PER_WAIT = 50  # on an accelerator, where reading the loss stalls the queue of work


class Trainee(Protocol):
    device: torch.device

    @property
    def settings(self) -> BuiltIn: ...

    def picks(self, first_step: int) -> Iterator[Any]:
        """What each step trains on. It depends on the seed and the step alone."""

    def step(self, picks: Any, rate: torch.Tensor) -> torch.Tensor: ...

    def outcome(self) -> Scored | Diverged: ...

    def state(self) -> Any:
        """Everything that training changes."""

    def restore(self, state: Any, /) -> None: ...


@dataclass
class _Progress:
    step: int = 0
    seconds: float = 0.0
    curve: list[tuple[int, float]] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)  # since the curve's last point


def train(child: Trainee, context: Context, started: float) -> Scored | Diverged:
    """`started` is the `perf_counter` time from which the training's cost is counted."""
    settings, device = child.settings, child.device
    progress = _resume(child, context.load_checkpoint())
    started -= progress.seconds
    picks = child.picks(progress.step)
    rate = torch.zeros((), device=device)
    stride = 1 if device.type == "cpu" else _STEPS_PER_WAIT
    step_seconds: list[float] = []

    def cost() -> dict[str, float | None]:
        step_ms = round(1e3 * statistics.median(step_seconds), 3) if step_seconds else None
        return {"train_s": round(time.perf_counter() - started, 3), "step_ms": step_ms}

    while progress.step < settings.steps:
        steps = range(progress.step, min(progress.step + stride, settings.steps))
        before = time.perf_counter()
        losses = [child.step(next(picks), rate.fill_(settings.rate(step))) for step in steps]
        loss = torch.stack(losses).mean().item()
        step_seconds.append((time.perf_counter() - before) / len(steps))
        if not math.isfinite(loss):
            return Diverged(f"the loss was {loss} at step {steps.stop}", cost())
        progress.step = steps.stop
        progress.losses.append(loss)
        spacing = settings.steps / _CURVE_POINTS
        if steps.stop >= min(spacing * (len(progress.curve) + 1), settings.steps):
            progress.curve.append((steps.stop, round(statistics.fmean(progress.losses), 4)))
            progress.losses.clear()
        if context.checkpoint_due():
            progress.seconds = time.perf_counter() - started
            context.save_checkpoint(_checkpoint(child, progress))
        context.report(steps.stop / settings.steps)

    outcome = child.outcome()
    outcome = replace(outcome, metrics={**outcome.metrics, **cost()})
    return replace(outcome, curve=tuple(progress.curve)) if isinstance(outcome, Scored) else outcome


def time_step(build: Callable[[], Trainee], device: torch.device, threads: int) -> float:
    """The seconds that a step takes once its kernels are compiled."""
    try:
        with hardware.tuned(device, threads):
            seconds = _median_step(build())
    except MemoryError as error:
        raise ActsearchError(f"the model does not fit in memory: {error}") from None
    hardware.release_freed_memory()
    return seconds


def _median_step(child: Trainee) -> float:
    picks, rate = child.picks(0), torch.zeros((), device=child.device)
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < 0.3 and len(times) < 20):
        before = time.perf_counter()
        child.step(next(picks), rate).item()
        times.append(time.perf_counter() - before)
    return statistics.median(times[1:])


def _checkpoint(child: Trainee, progress: _Progress) -> bytes:
    buffer = io.BytesIO()
    torch.save({"tensors": child.state(), "progress": asdict(progress)}, buffer)
    return buffer.getvalue()


def _resume(child: Trainee, checkpoint: bytes | None) -> _Progress:
    if checkpoint is None:
        return _Progress()
    saved = torch.load(io.BytesIO(checkpoint), map_location="cpu", weights_only=True)
    child.restore(saved["tensors"])
    return _Progress(**saved["progress"])
