"""Find the places where a model applies activations."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from actsearch.errors import InputError
from actsearch.layers.swap.kinds import Kind, kind_of_module
from actsearch.layers.swap.rewrite import Edit, locate
from actsearch.layers.swap.watch import Call, Probe, Watcher


@dataclass(eq=False)
class Place:
    """A submodule, or a call of a function in a module's method."""

    name: str
    was: str
    kind: Kind
    parent: nn.Module
    attribute: str  # under which the parent holds, or will hold, the activation
    edit: Edit | str | None = None  # for a function: how to redirect it, or why that cannot be
    calls: dict[tuple, Call] = field(default_factory=dict)
    orders: dict[bool, list[int]] = field(default_factory=dict)  # of the calls, by training mode

    @property
    def role(self) -> str | None:
        """What it is for, if that is not to be a hidden layer's non-linearity."""
        calls = self.calls.values()
        if not calls or any(call.mixed for call in calls):
            return None
        if any(call.multiplies for call in calls):
            return "a gate" if self.kind.bounded or not self.kind.rectifier else None
        return None if self.kind.rectifier else "an output"


def find_places(model: nn.Module, example: Any) -> list[Place]:
    paths = {module: name for name, module in model.named_modules()}
    places: dict[Any, Place] = {}

    def add(key: Any, was: str, kind: Kind, parent: nn.Module, attribute: str) -> Place:
        name = f"{paths.get(parent, '')}.{attribute}".lstrip(".")
        return places.setdefault(key, Place(name, was, kind, parent, attribute))

    with _preserved(model), _probed(model) as probes:
        for probe in probes:
            add(probe.slot, type(probe.original).__name__, probe.kind, *probe.slot)
        for training in (False, True):
            seen: Counter = Counter()
            for call in _watch(model, example, probes, training):
                spot = call.code, call.offset
                if (key := call.slot or (call.owner, *spot)) not in places:
                    owner = call.owner if call.owner is not None and call.owner in paths else model
                    taken = {p.attribute for p in places.values() if p.parent is owner}
                    names = (f"{call.was}_{i}" for i in range(1, 10**6))
                    free = next(n for n in names if n not in taken and not hasattr(owner, n))
                    edit = locate(call) if call.owner in paths else "it is outside the model"
                    add(key, call.was, call.kind, owner, free).edit = edit
                place, seen[key, spot] = places[key], seen[key, spot] + 1
                place.calls.setdefault(turn := (spot, seen[key, spot], call.channels), call)
                place.orders.setdefault(training, []).append(list(place.calls).index(turn))
    return list(places.values())


def _watch(model: nn.Module, example: Any, probes: list[Probe], training: bool) -> list[Call]:
    watcher = Watcher()
    for probe in probes:
        probe.watcher = watcher
    for module in model.modules():  # BatchNorm would refuse to train on one example
        module.training = training and not isinstance(module, nn.modules.batchnorm._BatchNorm)
    args = () if isinstance(example, Mapping) else example
    args = args if isinstance(args, tuple) else (args,)
    try:
        with watcher:
            output = model(*args, **example) if isinstance(example, Mapping) else model(*args)
        watcher.read(output)
    except Exception as error:
        if training:  # it may want labels then
            return []
        raise InputError(f"the model does not run on the example input: {error}") from error
    return watcher.calls


@contextlib.contextmanager
def _preserved(model: nn.Module) -> Iterator[None]:
    """The model's modes and buffers, and the random state, are as before once this ends."""
    modes = {module: module.training for module in model.modules()}
    lazy = nn.parameter.is_lazy
    buffers = [(b, b.clone()) for b in model.buffers() if not lazy(b)]
    cards = {p.device.index for p in model.parameters() if p.is_cuda}
    with torch.inference_mode(False), torch.no_grad(), torch.random.fork_rng(list(cards)):
        try:
            model.eval()
            yield
        finally:
            for module, training in modes.items():
                module.training = training
            for buffer, before in buffers:
                if buffer.shape == before.shape and not buffer.is_meta and not buffer.equal(before):
                    buffer.copy_(before)


@contextlib.contextmanager
def _probed(model: nn.Module) -> Iterator[list[Probe]]:
    probes, parents, seen = [], [model], {model}
    while parents:
        parent = parents.pop()
        for name, child in parent._modules.items():  # unlike children(), with repeated ones
            if child is not None and (kind := kind_of_module(child)):
                probes.append(Probe((parent, name), kind))
            elif child is not None and child not in seen:
                seen.add(child)
                parents.append(child)
    order = {module: i for i, module in enumerate(model.modules())}
    probes.sort(key=lambda probe: order[probe.original])
    try:
        for probe in probes:
            setattr(*probe.slot, probe)
        yield probes
    finally:
        for probe in probes:
            setattr(*probe.slot, probe.original)
