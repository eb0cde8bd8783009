"""The settings of a translation recipe."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch

from actsearch.errors import InputError
from actsearch.evaluation.domain import Accumulating, Arrays, Domain
from actsearch.evaluation.task import Data
from actsearch.records import Seeds
from actsearch.space.expression import Expression

_RANGES = {
    "vocabulary": (50, 500_000),
    "layers": (1, 100),
    "width": (8, 16_384),
    "heads": (1, 256),
    "dropout": (0, 0.9),
    "batch_tokens": (256, 10_000_000),
    "micro_tokens": (256, 10_000_000),
    "beam": (1, 64),
}

RECIPES: dict[str, dict[str, Any]] = {
    "transformer": {"rates": (0.0007, 0.0014)},
    "transformer-small": {
        "vocabulary": 2000,
        "layers": 2,
        "width": 128,
        "heads": 4,
        "dropout": 0,
        "steps": 1000,
        "batch_tokens": 1500,
        "learning_rate": 0.003,
        "warmup": 0.15,
    },
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Translation(Domain):
    """The defaults are the base model of Vaswani et al. (2017)."""

    kind: ClassVar[str] = "translation"
    needs = "sentencepiece", "sacrebleu"
    ranges = _RANGES

    source: str = "en"  # the files' suffix
    target: str = "de"
    vocabulary: int = 32_000
    layers: int = 6  # in the encoder, and again in the decoder
    width: int = 512
    heads: int = 8
    dropout: float = 0.1
    steps: int = 300_000
    batch_tokens: int = 25_000
    micro_tokens: int = 6250  # in one pass
    learning_rate: float = 0.0007  # at its peak
    warmup: float = 4000 / 300_000
    beam: int = 4

    @property
    def score_name(self) -> str:
        return "bleu"

    @property
    def architecture(self) -> str:
        return f"transformer {self.layers} {self.width}"

    def annealed(self, step: int) -> float:
        return (max(1, round(self.warmup * self.steps)) / (step + 1)) ** 0.5

    def check(self) -> None:
        super().check()
        if self.width % (2 * self.heads):
            raise InputError(f"width must be a multiple of twice the {self.heads} heads")

    def load(self, place: Any, loaded: dict[Any, Data]) -> Data:
        from actsearch.evaluation.translation.corpus import Corpus

        if (key := (self.source, self.target, self.vocabulary)) not in loaded:
            loaded[key] = Corpus(place, *key)
        return loaded[key]

    def trainee(
        self, expression: Expression, seeds: Seeds, arrays: Arrays, device: torch.device
    ) -> Accumulating:
        from actsearch.evaluation.translation.translator import Translator

        return Translator(self, expression, seeds, arrays, device)
