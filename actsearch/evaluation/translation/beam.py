"""Beam search over a batch of sentences."""

import torch
from torch import Tensor

from actsearch.evaluation.translation.corpus import END, PAD, START
from actsearch.evaluation.translation.transformer import Cache, Transformer

LENGTH_PENALTY = 0.6


@torch.no_grad()
def beam_search(model: Transformer, source: Tensor, beam: int, longest: int) -> list[list[int]]:
    """A finished hypothesis keeps its place in the beam, for as long as its score earns it."""
    count, device = len(source), source.device
    memory, mask = (part.repeat_interleave(beam, 0) for part in model.encode(source))
    tokens = torch.full((count * beam, 1), START, device=device)
    scores = torch.full((count, beam), -torch.inf, device=device)
    scores[:, 0] = 0
    done, first = tokens[:, 0] == END, torch.arange(count, device=device)[:, None] * beam
    cache: Cache = {}
    for position in range(longest):
        logits = model.decode(tokens[:, -1:], memory, mask, cache, position)[:, 0]
        following = logits.log_softmax(1).masked_fill_(done[:, None], -torch.inf)
        following[:, PAD] = torch.where(done, 0, -torch.inf)
        scores, best = (scores.view(-1, 1) + following).view(count, -1).topk(beam)
        parents, chosen = (first + best // logits.shape[1]).view(-1), best % logits.shape[1]
        tokens = torch.cat([tokens[parents], chosen.view(-1, 1)], 1)
        if (done := done[parents] | (tokens[:, -1] == END)).all():
            break
        for layer in model.decoder:  # the source's keys are the same within a beam
            cache[layer.own] = cache[layer.own][parents]  # type: ignore[index]
    lengths = (tokens[:, 1:] != PAD).sum(1).view(count, beam)
    winners = (scores / ((5 + lengths) / 6) ** LENGTH_PENALTY).argmax(1)
    return [
        [t for t in row if t not in (PAD, END)]
        for row in tokens[first[:, 0] + winners, 1:].tolist()
    ]
