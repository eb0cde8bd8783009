"""Early stopping by asynchronous successive halving (Li et al., 2020).

A stage is a complete, annealed run of a shorter recipe, and its scores meet only each other.
"""

import heapq
from bisect import bisect_left, insort

REDUCTION = 3  # each stage is this many times as long, and open to the best one in this many
FIRST_QUOTA = 4  # of this many at the first stage, one goes on at most
SHARES = (1 / REDUCTION**2, 1 / REDUCTION, 1)  # of the full training, for each stage


class Ladder:
    """Decides from the scores alone, so that a resumed search decides alike."""

    def __init__(self, stages: int) -> None:
        # Both hold (-score, proposal) for each stage but the last, so the earlier wins a tie.
        self._scored: list[list[tuple[float, int]]] = [[] for _ in range(stages - 1)]
        self._stopped: list[list[tuple[float, int]]] = [[] for _ in range(stages - 1)]

    def add(self, proposal: int, stage: int, score: float, promoted: bool = False) -> None:
        if stage < len(self._scored):
            insort(self._scored[stage], (-score, proposal))
            if not promoted:
                heapq.heappush(self._stopped[stage], (-score, proposal))

    @property
    def due(self) -> int | None:
        """The latest stage at which a stopped proposal is among the best, and has a place."""
        for stage in reversed(range(len(self._scored))):
            scored, stopped = self._scored[stage], self._stopped[stage]
            # A strategy that learns keeps beating its past, so without a quota most would go on.
            quota = len(scored) / (REDUCTION if stage else FIRST_QUOTA)
            room = stopped and len(scored) - len(stopped) < quota
            if room and bisect_left(scored, stopped[0]) * REDUCTION < len(scored):
                return stage
        return None

    @property
    def leaders(self) -> list[int]:
        """The proposals that lead their stage, and still wait for a place."""
        stages = zip(self._scored, self._stopped, strict=True)
        return [scored[0][1] for scored, stopped in stages if stopped[:1] == scored[:1] != []]

    def promote(self, stage: int) -> int:
        return heapq.heappop(self._stopped[stage])[1]
