"""A Transformer in training."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np
import sentencepiece
import torch
from numpy.typing import NDArray
from sacrebleu.metrics import BLEU
from torch import Tensor
from torch.nn import functional as F

from actsearch.evaluation.domain import Accumulating, Arrays
from actsearch.evaluation.translation.beam import beam_search
from actsearch.evaluation.translation.corpus import MAX_TOKENS, PAD, START, Pairs, token_batches
from actsearch.evaluation.translation.transformer import Transformer
from actsearch.layers.activation import Activation, activations, learned_parameters
from actsearch.records import Scored, Seeds
from actsearch.space.expression import Expression

if TYPE_CHECKING:
    from actsearch.evaluation.translation.task import Translation

_SENTENCES = 32  # in a batch of the beam search


class Translator(Accumulating):
    settings: "Translation"
    model: Transformer

    def __init__(
        self,
        settings: "Translation",
        expression: Expression,
        seeds: Seeds,
        arrays: Arrays,
        device: torch.device,
    ) -> None:
        self._arrays, self._seed = arrays, seeds.data
        self._pieces = sentencepiece.SentencePieceProcessor(model_proto=arrays["model"])
        shape = len(self._pieces), settings.layers, settings.width, settings.heads, settings.dropout
        model = Transformer(partial(Activation, expression, axis=-1), *shape).to(device)
        optimizer = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), eps=1e-9, fused=True)
        super().__init__(settings, model, optimizer, device)

    def picks(self, first_step: int) -> Iterator[list[tuple[tuple[Tensor, Tensor], int]]]:
        parts = -(-self.settings.batch_tokens // self.settings.micro_tokens)
        lengths = np.diff(self._arrays["starts"]).reshape(-1, 2)
        size = self.settings.batch_tokens // parts
        batches = token_batches(lengths.max(1), size, self._seed, first_step * parts)
        for group in zip(*[batches] * parts, strict=False):
            yield [
                ((self._side(2 * b), self._side(2 * b + 1)), int(lengths[b, 1].sum()))
                for b in group
            ]

    def loss(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        source, target = batch
        shifted = F.pad(target[:, :-1], (1, 0), value=START)
        logits = self.model.decode(shifted, *self.model.encode(source))
        return F.cross_entropy(
            logits.flatten(0, 1), target.flatten(), ignore_index=PAD, label_smoothing=0.1
        )

    def outcome(self) -> Scored:
        bleu = BLEU(force=True)

        def score(pairs: Pairs) -> float:
            sources, references = zip(*pairs, strict=True)
            return bleu.corpus_score(self.translate(sources), [references]).score

        metrics = {"validation_bleu": score(self._arrays["validation"])}
        if self.settings.test:
            each = {
                f"test_bleu {name}": score(pairs) for name, pairs in self._arrays["tests"].items()
            }
            metrics |= {"test_bleu": fmean(each.values())} | (each if len(each) > 1 else {})
        artifacts = {
            "parameters": learned_parameters(activations(self.model)),
            "signature": str(bleu.get_signature()),
        }
        return Scored(metrics["validation_bleu"], metrics, (), artifacts)

    def translate(self, sentences: Sequence[str]) -> list[str]:
        self.model.eval()
        encoded = [ids[:MAX_TOKENS] for ids in self._pieces.encode(list(sentences), add_eos=True)]
        order, found = sorted(range(len(encoded)), key=lambda i: len(encoded[i])), dict[int, str]()
        for start in range(0, len(order), _SENTENCES):
            batch = order[start : start + _SENTENCES]
            source = self._padded([encoded[i] for i in batch])
            with self.autocast():
                best = beam_search(self.model, source, self.settings.beam, 2 * source.shape[1] + 10)
            found |= dict(zip(batch, map(self._pieces.decode, best), strict=True))
        self.model.train()
        return [found[i] for i in range(len(order))]

    def _side(self, sentences: NDArray) -> Tensor:
        tokens, starts = self._arrays["tokens"], self._arrays["starts"]
        return self._padded([tokens[starts[i] : starts[i + 1]] for i in sentences])

    def _padded(self, rows: Sequence) -> Tensor:
        padded = np.full((len(rows), max(map(len, rows))), PAD)
        for i, row in enumerate(rows):
            padded[i, : len(row)] = row
        return torch.from_numpy(padded).to(self.device)
