"""What an objective is called with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from actsearch.evaluation.objective.folder import Folder
from actsearch.layers.activation import Activation


@dataclass(frozen=True)
class Training:
    """One training that a run asks of an objective."""

    formula: str
    weights_seed: int  # torch, NumPy and random are already seeded with it
    data_seed: int
    budget: float  # the share of a full training to spend: shorten the whole schedule by it
    settings: dict[str, Any]
    device: torch.device
    report: Callable[[float], None] = field(repr=False)  # takes the share that is done
    _folder: Folder = field(repr=False)
    layers: list[Activation] = field(default_factory=list, repr=False)

    def activation(self, channels: int = 1, axis: int = 1, inplace: bool = False) -> Activation:
        """A new layer of the function, with parameters of its own."""
        self.layers.append(Activation(self.formula, channels, axis))
        return self.layers[-1]

    @property
    def checkpoint_dir(self) -> Path:
        """A folder whose files come back if the trial is interrupted and tried again."""
        return self._folder.path

    def save_checkpoint(self) -> None:
        """Store `checkpoint_dir` as it is now. Once called, it is stored at no other time."""
        self._folder.save()
