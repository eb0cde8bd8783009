"""The RNN that picks one component per step and gets its pick back as the next input."""

import torch
from torch import Tensor, nn

Memory = tuple[Tensor, Tensor]

_HIDDEN = 32


class Policy(nn.Module):
    """Starts uniform over what the mask allows."""

    def __init__(self, words: int, length: int, seed: int) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.word = nn.Embedding(words + 1, _HIDDEN)  # the extra word starts an episode
            self.position = nn.Embedding(length, _HIDDEN)
            self.cell = nn.LSTMCell(_HIDDEN, _HIDDEN)
            self.head = nn.Linear(_HIDDEN, words)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(
        self, previous: Tensor, position: int, mask: Tensor, memory: Memory | None
    ) -> tuple[Tensor, Memory]:
        """Log-probabilities [batch, words] of the next choice, from the `previous` ones [batch]."""
        hidden, cell = self.cell(self.word(previous) + self.position.weight[position], memory)
        # Finite, so that a masked word adds 0 to the entropy and not NaN.
        return self.head(hidden).masked_fill(~mask, -1e9).log_softmax(-1), (hidden, cell)

    def assess(self, choices: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probability and the entropy, both [batch, length], along whole episodes."""
        previous, memory = torch.full_like(choices[:, 0], self.head.out_features), None
        steps = []
        for position in range(choices.shape[1]):
            step, memory = self(previous, position, masks[:, position], memory)
            steps.append(step)
            previous = choices[:, position]
        log_probs = torch.stack(steps, 1)
        entropy = -(log_probs.exp() * log_probs).sum(-1)
        return log_probs.gather(2, choices[..., None])[..., 0], entropy
