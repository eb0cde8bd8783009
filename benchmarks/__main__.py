"""Time the product beside its alternatives. Run nothing else on the machine meanwhile."""

import argparse

import torch

from benchmarks import card, commands, steps
from benchmarks.contestants import NAMES

PARTS = {
    "steps": steps.over_candidates,
    "start-up": commands.start_up,
    "scaling": commands.scaling,
    "memory": commands.memory,
    "models": steps.over_models,
    "card": card.check,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)} (default: all but card)")
    parser.add_argument("--data", help="CIFAR-10, for start-up, scaling and card")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--threads", type=int, nargs="+", default=[1], help="for steps and models")
    parser.add_argument("--recipe", default="paper", help="for steps")
    parser.add_argument("--peers", nargs="+", choices=NAMES[1:], default=NAMES[1:])
    parser.add_argument("--models", nargs="+", default=steps.LARGE)
    parser.add_argument("--candidates", type=int, default=9)
    parser.add_argument("--trials", type=int, default=32, help="for scaling")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=2027, help="draws the candidates")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()!r}")
    counts = args.threads
    for part in args.parts or list(PARTS)[:-1]:
        for args.threads in counts if part in ("steps", "models") else counts[:1]:
            PARTS[part](args)


if __name__ == "__main__":
    main()
