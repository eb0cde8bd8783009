"""Formulas in ordinary torch operations under autograd, written apart from the operator table."""

import random

import torch

from actsearch.space.grammar import UnitSpace
from actsearch.space.node import fold
from actsearch.space.screen import screen


def _joined(curve):
    def function(a, b):
        inside = (a.clamp(-b.abs(), b.abs()) + b.abs()) / (2 * b.abs())
        return torch.where(a >= b.abs(), a, b.abs() * curve(inside))

    return function


_SPECIAL = {
    "smelu": _joined(torch.square),
    "quartic_smelu": _joined(lambda u: 2 * u**3 - u**4),
    "sine_smelu": _joined(lambda u: u - torch.sin(torch.pi * u) / torch.pi),
    "max": torch.maximum,
    "min": torch.minimum,
    "sinc": lambda a: torch.sinc(a / torch.pi),
    "softplus": lambda a: torch.logaddexp(a, torch.zeros_like(a)),
}


def reference(expression, x, parameters):
    def compute(node, args):
        if args:
            return (_SPECIAL.get(node.op) or getattr(torch, node.op))(*args)
        if node.op == "number":
            return x.new_tensor(node.value)
        return parameters[node.name] if node.name else x

    return fold(expression.root, compute) + 0 * x


def random_expressions(units, count, seed=0):
    """Trainable expressions from the space."""
    space, rng, found = UnitSpace(units), random.Random(seed), []
    while len(found) < count:
        expression = space.build(space.spelling(rng.randrange(space.size)))
        if screen(expression) is None:
            found.append(expression)
    return found
