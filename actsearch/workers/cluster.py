"""What the nodes of the Ray that is connected can do."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from actsearch.errors import ActsearchError

T = TypeVar("T")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Seat:
    """What one worker takes."""

    threads: int = 1
    cards: float = 0.0  # a share of one, or a whole number

    def __str__(self) -> str:
        return f"a worker with {self.threads} CPU and {self.cards:g} GPU"

    @property
    def per_card(self) -> int:
        return max(1, int(1 / self.cards + 1e-6)) if self.cards else 1

    @property
    def options(self) -> dict[str, Any]:
        # Rounded down to Ray's resolution, so that the shares of a card fit on it.
        share = self.cards if self.cards >= 1 else 10_000 // self.per_card / 10_000
        return {"num_cpus": self.threads, "num_gpus": share if self.cards else 0}


def seats(seat: Seat) -> dict[str, int]:
    """How many workers each live node has room for."""
    import ray

    counts = {}
    for node in ray.nodes():
        resources = node["Resources"] if node["Alive"] else {}
        count = resources.get("CPU", 0) // seat.threads
        if seat.cards:
            count = min(count, resources.get("GPU", 0) * seat.per_card // max(1, seat.cards))
        if count:
            counts[node["NodeID"]] = int(count)
    return counts


def has_cards() -> bool:
    import ray

    return bool(ray.cluster_resources().get("GPU"))


def ask_one(seat: Seat, function: Callable[..., T], *args: Any) -> T:
    """Call the function where a worker could run."""
    import ray

    answer = ray.remote(max_calls=1, **seat.options)(lambda: function(*args)).remote()
    if not ray.wait([answer], timeout=30)[0]:
        _log.info("Waiting for a free node in the cluster")
    return _result(answer)


def ask_all(seat: Seat, function: Callable[..., T], *args: Any) -> list[T]:
    """Call the function on each node that could hold a worker, busy or not."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    task = ray.remote(max_calls=1, num_cpus=0)(lambda: function(*args))
    answers = [
        task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True)).remote()
        for node in seats(seat)
    ]
    return list(map(_result, answers)) or [ask_one(seat, function, *args)]


def cause(error: BaseException) -> str:
    """The line of a Ray error that says what happened."""
    import ray

    lines = str(error).strip().splitlines() or [""]
    return lines[0 if isinstance(error, ray.exceptions.OutOfMemoryError) else -1].strip()


def _result(answer: Any) -> Any:
    import ray

    try:
        return ray.get(answer)
    except ray.exceptions.RayError as error:
        raise ActsearchError(f"on a node of the cluster: {cause(error)}") from None
