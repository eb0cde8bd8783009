"""The strategies that learn nothing: every spelling once, in order or shuffled."""

import hashlib

from actsearch.controller.protocol import Brief, Observation, Proposal, State


class Exhaustive:
    """Holds only a position, so a space of any size starts at once."""

    exhaustive = True

    def __init__(self, brief: Brief) -> None:
        self._space, self._seed, self._position = brief.space, brief.seed, 0

    def propose(self, count: int) -> list[Proposal]:
        space = self._space
        positions = range(self._position, min(self._position + count, space.size))
        self._position = positions.stop
        # A position can be too large for the database, and nothing is learnt from the ticket.
        return [Proposal(space.build(space.spelling(self._index(p))), 0) for p in positions]

    def observe(self, observation: Observation) -> None:
        pass

    def forget(self, ticket: int) -> None:
        pass

    def state(self) -> State:
        return {"position": str(self._position).encode()}

    def restore(self, state: State) -> None:
        self._position = int(state["position"])

    def _index(self, position: int) -> int:
        return position


class Random(Exhaustive):
    """Uniform draws without replacement."""

    def _index(self, position: int) -> int:
        # A Feistel network permutes a power of four; walking on skips what lies past the space.
        half = (self._space.size.bit_length() + 1) // 2
        while True:
            left, right = divmod(position, 1 << half)
            for round_ in range(6):
                digest = hashlib.sha512(f"{self._seed} {round_} {right}".encode()).digest()
                left, right = right, left ^ (int.from_bytes(digest) % (1 << half))
            position = left << half | right
            if position < self._space.size:
                return position
