"""The Transformer of Vaswani et al. (2017), with any function in its feed-forward blocks."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from actsearch.evaluation.translation.corpus import PAD

Cache = dict[nn.Module, Tensor]  # keys and values by attention layer: [rows, time, 2·width]


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.out = nn.Linear(width, width), nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)

    def forward(
        self, x: Tensor, memory: Tensor, mask: Tensor | None, cache: Cache | None
    ) -> Tensor:
        """Without a mask it is causal. With a cache, x is one more position."""
        if cache is None or self not in cache:
            stored = self.key_value(memory)
        else:
            stored = cache[self]
            stored = stored if mask is not None else torch.cat([stored, self.key_value(memory)], 1)
        if cache is not None:
            cache[self] = stored
        parts = self.query(x), *stored.chunk(2, -1)
        query, key, value = (p.unflatten(-1, (self.heads, -1)).transpose(1, 2) for p in parts)
        causal = mask is None and cache is None
        mixed = F.scaled_dot_product_attention(query, key, value, mask, is_causal=causal)
        return self.out(mixed.transpose(1, 2).flatten(2))


class _Layer(nn.Module):
    def __init__(
        self, width: int, heads: int, dropout: float, activation: nn.Module, decodes: bool
    ) -> None:
        super().__init__()
        self.own, self.cross = (
            _Attention(width, heads),
            _Attention(width, heads) if decodes else None,
        )
        self.feed = nn.Sequential(
            nn.Linear(width, 4 * width), activation, nn.Linear(4 * width, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2 + decodes))
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, x: Tensor, mask: Tensor, memory: Tensor | None = None, cache: Cache | None = None
    ) -> Tensor:
        x = self.norms[0](x + self.dropout(self.own(x, x, None if self.cross else mask, cache)))
        if self.cross:
            x = self.norms[1](x + self.dropout(self.cross(x, memory, mask, cache)))
        return self.norms[-1](x + self.dropout(self.feed(x)))


class Transformer(nn.Module):
    """One embedding serves the source, the target and the output."""

    def __init__(
        self,
        activation: Callable[[int], nn.Module],
        vocabulary: int,
        layers: int,
        width: int,
        heads: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(vocabulary, width), nn.Dropout(dropout)
        nn.init.normal_(self.embedding.weight, std=width**-0.5)
        self.encoder, self.decoder = (
            nn.ModuleList(
                _Layer(width, heads, dropout, activation(4 * width), decodes) for _ in range(layers)
            )
            for decodes in (False, True)
        )

    def encode(self, source: Tensor) -> tuple[Tensor, Tensor]:
        x, mask = self._embed(source, 0), (source != PAD)[:, None, None]
        for layer in self.encoder:
            x = layer(x, mask)
        return x, mask

    def decode(
        self,
        target: Tensor,
        memory: Tensor,
        mask: Tensor,
        cache: Cache | None = None,
        start: int = 0,
    ) -> Tensor:
        """The logits of the token after each of `target`, which begins at position `start`."""
        x = self._embed(target, start)
        for layer in self.decoder:
            x = layer(x, mask, memory, cache)
        return F.linear(x, self.embedding.weight).float()

    def _embed(self, tokens: Tensor, start: int) -> Tensor:
        width, device = self.embedding.embedding_dim, tokens.device
        positions = torch.arange(start, start + tokens.shape[1], device=device)[:, None]
        angles = positions * 1e4 ** -(torch.arange(0, width, 2, device=device) / width)
        waves = torch.cat([angles.sin(), angles.cos()], 1)
        return self.dropout(self.embedding(tokens) * width**0.5 + waves)
