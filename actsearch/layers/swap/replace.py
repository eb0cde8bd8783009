"""Choose among a model's activations, and replace them."""

import logging
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

import torch
from torch import nn

from actsearch.errors import InputError, suggestion, unknown
from actsearch.layers.activation import SHARING, Activation
from actsearch.layers.swap.parts import InTurn, WriteBack
from actsearch.layers.swap.places import Place, find_places
from actsearch.layers.swap.rewrite import Edit, redirect
from actsearch.space.expression import Expression
from actsearch.space.parser import parse

Formula = str | Expression
Patterns = str | Iterable[str]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Replacement:
    name: str
    was: str
    formula: str | None  # None where it was left alone
    note: str  # its channels, or why it was left

    def __str__(self) -> str:
        outcome = f"{self.formula}, {self.note}" if self.formula else f"left alone: {self.note}"
        return f"{self.name} ({self.was}): {outcome}"


def replace_activations(
    model: nn.Module,
    formula: Formula | Mapping[str, Formula],
    example_input: Any,
    *,
    include: Patterns = (),
    exclude: Patterns = (),
    sharing: str = "channel",
) -> nn.Module:
    """Change the model, and return it with a list of `activation_report` lines.

    `formula` may map patterns to formulas; the first that matches a site counts. `example_input`
    is a tensor, a tuple of arguments or a dict of keyword arguments.
    """
    if sharing not in SHARING:
        raise unknown("sharing", sharing, SHARING)
    given = formula if isinstance(formula, Mapping) else {"*": formula}
    formulas = {k: parse(f) if isinstance(f, str) else f for k, f in given.items()}
    include, exclude = ([p] if isinstance(p, str) else list(p) for p in (include, exclude))
    places = find_places(model, example_input)
    names = [place.name for place in places]
    for pattern in (*formulas, *include, *exclude):
        if names and not any(_matches(name, pattern) for name in names):
            raise InputError(f"{pattern!r} matches no activation{suggestion(pattern, names)}")

    build, report, missed = _builder(sharing), [], []
    chosen: dict[Place, nn.Module] = {}
    for place in places:
        name = place.name
        expression = next((e for pattern, e in formulas.items() if _matches(name, pattern)), None)
        wanted = any(_matches(name, pattern) for pattern in include or ["*"])
        if not (expression and wanted) or any(_matches(name, pattern) for pattern in exclude):
            report.append(Replacement(name, place.was, None, "not selected"))
        elif place.role and name not in (*include, *formulas):
            report.append(Replacement(name, place.was, None, place.role))
        elif obstacle := _obstacle(place, bool(expression.parameters) and sharing == "channel"):
            report.append(Replacement(name, place.was, None, obstacle))
            missed.append(report[-1])
        else:
            chosen[place] = _stand_in(place, expression, build, sharing)
            sizes = [
                f"{call.channels} channels on axis {call.axis}" for call in place.calls.values()
            ]
            report.append(Replacement(name, place.was, expression.text, ", then ".join(sizes)))
    if not chosen:
        found = "; ".join(map(str, report[:10])) or "the model has none"
        raise InputError(f"no activation was replaced: {found}")
    _install(model, chosen)
    if missed:
        warnings.warn(f"missed activations: {'; '.join(map(str, missed))}", stacklevel=2)
    _log.debug("\n".join(map(str, report)))
    model.activation_report = report  # type: ignore[assignment]
    return model


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")


def _obstacle(place: Place, needs_size: bool) -> str | None:
    if not place.calls and (needs_size or not place.kind.rectifier):
        return "the example does not reach it"
    return place.edit if isinstance(place.edit, str) else None


def _builder(sharing: str) -> Callable[[Expression, int, int], Activation]:
    single = cache(Activation) if sharing == "network" else Activation
    return Activation if sharing == "channel" else lambda formula, *_: single(formula)


def _stand_in(place: Place, expression: Expression, build: Callable, sharing: str) -> nn.Module:
    calls, layers = list(place.calls.values()), []
    for call in calls if expression.parameters and sharing != "network" else calls[:1]:
        dtype = torch.promote_types(call.like.dtype, torch.float32)
        layers.append(build(expression, call.channels, call.axis).to(call.like.device, dtype))
    layer = layers[0] if layers else build(expression, 1, 1)
    if len(layers) > 1:
        orders = {mode: place.orders.get(mode) or place.orders[not mode] for mode in (False, True)}
        layer = InTurn(layers, orders)
    in_place = any(call.overwrote and (call.input_read or not call.result_read) for call in calls)
    return (WriteBack(layer) if in_place else layer).train(place.parent.training)


def _install(model: nn.Module, chosen: Mapping[Place, nn.Module]) -> None:
    edits: dict[nn.Module, list[Edit]] = {}
    for place, layer in chosen.items():
        setattr(place.parent, place.attribute, layer)
        if isinstance(place.edit, Edit):
            edits.setdefault(place.parent, []).append(
                place.edit._replace(attribute=place.attribute)
            )
        for turns in (part for part in layer.modules() if isinstance(part, InTurn)):
            model.register_forward_pre_hook(turns.rewind)
        # In evaluation, torch's Transformer would skip its layers for a kernel with ReLU built in.
        if isinstance(place.parent, nn.TransformerEncoderLayer):
            place.parent.activation_relu_or_gelu = 0
    for module, own in edits.items():
        redirect(module, tuple(own))
    for encoder in (m for m in model.modules() if isinstance(m, nn.TransformerEncoder)):
        encoder.use_nested_tensor &= all(layer.activation_relu_or_gelu for layer in encoder.layers)
