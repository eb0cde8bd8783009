"""Which function lets a small network fit a signal with high frequencies?"""

import torch
from torch import nn

import actsearch


def signal(t):
    return torch.sin(5 * t) + torch.sin(11 * t) / 2 + torch.sin(17 * t) / 4


def objective(training):
    width, steps = 32, round(150 * training.budget)
    model = nn.Sequential(
        *(nn.Linear(1, width), training.activation(width)),
        *(nn.Linear(width, width), training.activation(width)),
        nn.Linear(width, 1),
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    draws = torch.Generator().manual_seed(training.data_seed)
    t, validation, test = 4 * torch.rand(3, 256, 1, generator=draws) - 2

    def error(t):
        return (model(8 * t) - signal(t)).square().mean()

    for _ in range(steps):
        optimizer.zero_grad()
        error(t).backward()
        optimizer.step()
    return {"error": error(validation), "test_error": error(test)}


if __name__ == "__main__":
    actsearch.run_search(objective, name="fit", metric="error", minimize=True, units=1, trials=60)
    for row in actsearch.reevaluate(search="fit", top=2, baselines=["relu", "gelu", "silu"]):
        print(f"{row.median:.4f}  {row.verdict:12}{row.label}")
