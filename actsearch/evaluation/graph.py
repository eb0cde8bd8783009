"""A whole training step as one CUDA graph: a small child is bound by launches, not by work."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from actsearch.errors import KernelMismatch
from actsearch.evaluation.child import Child

Step = Callable[[Tensor, Tensor], Tensor]


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream()  # one for all children: each stream keeps a cuBLAS workspace


def capture(child: Child) -> Step:
    """A function like `child.step`, checked against it. The child is left as it was."""
    start, step = [tensor.clone() for tensor in child.state()], child.step
    upcoming = child.batches.picks(0)
    picks, rate = next(upcoming).clone(), torch.zeros((), device=child.images.device)

    # Compile the kernels and let cuDNN choose its own, neither of which can be captured.
    stream = _side_stream(picks.device)
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(2):
            step(picks, rate)
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step(picks, rate)

    def replay(new_picks: Tensor, new_rate: Tensor) -> Tensor:
        picks.copy_(new_picks)
        rate.copy_(new_rate)
        graph.replay()
        return loss.clone()

    # On another batch and rate than those captured, which a graph must not have frozen.
    other = next(upcoming), torch.full_like(rate, child.settings.learning_rate)

    def effect(one_step: Step) -> list[Tensor]:
        child.restore(start)
        value = one_step(*other)
        return [value, *(now - then for now, then in zip(child.state(), start, strict=True))]

    effects = effect(replay), effect(step), effect(step)
    child.restore(start)
    for replayed, direct, again in zip(*effects, strict=True):
        allowed = 0.05 * direct.norm() + 10 * (again - direct).norm()  # cuDNN may add in any order
        if allowed.isfinite() and not (replayed - direct).norm() <= allowed:
            raise KernelMismatch(f"the CUDA graph of a step with {child.expression}")
    return replay
