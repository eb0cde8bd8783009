"""What the guided strategy keeps of its search, so that no step slows as the search grows."""

import json

import numpy as np
from numpy.typing import NDArray

from actsearch.controller.genome import Genome
from actsearch.controller.protocol import Observation, State
from actsearch.controller.surrogate import standings

BEST = 256
LATEST = 256
_SLACK = 32
_KEYS_PER_PART = 1024


class Memory:
    """The results that the surrogate learns from: the best, and the latest of the others."""

    def __init__(self, state: bytes = b"{}") -> None:
        self._entries: dict[str, list] = json.loads(state)  # by key: text, choices and scores

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, key: int, genome: Genome, observation: Observation) -> None:
        entry = self._entries.setdefault(str(key), [*genome, {}])
        entry[1] = entry[1] or genome.choices
        entry[2][str(observation.stage)] = observation.score
        if len(self) > BEST + LATEST + _SLACK:
            keys = list(self._entries)
            others = np.sort(np.argsort(-self._standings(), kind="stable")[BEST:])
            for index in others[:-LATEST]:
                del self._entries[keys[index]]

    def ranked(self) -> tuple[list[Genome], NDArray]:
        """The best first, with their standings."""
        entries, standing = list(self._entries.values()), self._standings()
        order = np.argsort(-standing, kind="stable")
        return [Genome(*entries[i][:2]) for i in order], standing[order]

    def state(self) -> bytes:
        return json.dumps(self._entries).encode()

    def _standings(self) -> NDArray:
        return standings([scores for _, _, scores in self._entries.values()])


class Tried:
    """A set of keys, saved in parts of which only the last one changes."""

    def __init__(self, state: State | None = None) -> None:
        self._parts = {name: part for name, part in (state or {}).items() if "tried " in name}
        self._keys = set(np.frombuffer(b"".join(self._parts.values()), "<i8").tolist())

    def __contains__(self, key: int) -> bool:
        return key in self._keys

    def add(self, key: int) -> None:
        if key not in self._keys:
            name = f"tried {len(self._keys) // _KEYS_PER_PART}"
            self._parts[name] = self._parts.get(name, b"") + key.to_bytes(8, "little", signed=True)
            self._keys.add(key)

    def state(self) -> State:
        return self._parts
