"""Search inside a model that was written for ReLU: a Transformer that learns to sort digits."""

import torch
from torch import nn

import actsearch


def objective(training):
    width, draws = training.settings["width"], torch.Generator().manual_seed(training.data_seed)
    block = nn.TransformerEncoderLayer(width, 2, 2 * width, dropout=0, batch_first=True)
    model = nn.Sequential(nn.Embedding(60, width), block, nn.Linear(width, 10))
    model = actsearch.replace_activations(model, training.formula, torch.zeros(1, 6, dtype=int))
    optimizer = torch.optim.AdamW(actsearch.param_groups(model, weight_decay=0.01), lr=0.01)

    def loss(size):
        digits = torch.randint(10, (size, 6), generator=draws)
        logits = model(digits + 10 * torch.arange(6))  # a token is a digit in a place
        return nn.functional.cross_entropy(logits.mT, digits.sort().values)

    for _ in range(round(100 * training.budget)):
        optimizer.zero_grad()
        loss(32).backward()
        optimizer.step()
    return loss(1000)


if __name__ == "__main__":
    small = {"name": "sort", "settings": {"width": 16}, "trials": 12}
    actsearch.run_search(objective, **small, minimize=True, workers=0)
    larger = {"search": "sort", "settings": {"width": 32}, "top": 1, "baselines": "relu"}
    for row in actsearch.reevaluate(**larger, seeds=3, workers=0):
        print(f"{row.median:.4f}  {row.verdict:12}{row.label}")
