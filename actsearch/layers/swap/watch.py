"""Run a model on an example, and see where it applies activations and what becomes of them."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from actsearch.layers.swap.kinds import FUNCTIONS, RECTIFIER, Kind, kind_of

_CHANNELS_LAST = {"linear", "addmm", "mm", "matmul", "layer_norm", "rms_norm", "embedding"}
_MIXING = _CHANNELS_LAST - {"layer_norm", "rms_norm"} | {"bmm", "baddbmm", "einsum"}
_PLUMBING = ("torch.nn.functional", "torch.overrides", "torch._", "torch.utils._", __name__)


@dataclass(eq=False)
class Call:
    """One application of an activation."""

    slot: tuple[nn.Module, str] | None  # a module's parent and name; None for a function
    was: str
    kind: Kind
    owner: nn.Module | None  # the innermost module among the callers
    code: CodeType  # the caller
    offset: int  # of the call's instruction
    channels: int
    axis: int
    like: Tensor  # empty, with the input's device and dtype
    method: bool = False  # as in x.relu()
    mixed: bool = False  # its result goes on into weights
    multiplies: bool = False  # its result scales another tensor first
    overwrote: bool = False  # it worked in place
    result_read: bool = False
    input_read: bool = False  # afterwards


@dataclass
class _Trace:
    tensor: Tensor  # held, so that its id stays its own
    axis: int | None = None
    sources: frozenset[Call] = frozenset()  # whose results reach it, with no weights between
    result_of: Call | None = None
    overwritten_by: Call | None = None


class Watcher(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self._traces: dict[int, _Trace] = {}
        self._inside = False

    def __torch_function__(
        self, func: Callable, types: Any, args: Sequence = (), kwargs: Mapping | None = None
    ) -> Any:
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "").strip("_")
        if self._inside:
            return func(*args, **kwargs)
        if (
            name in FUNCTIONS
            and (x := args[0] if args else kwargs.pop("input")).is_floating_point()
        ):

            def function(x: Tensor) -> Tensor:
                return func(x, *args[1:], **kwargs)

            method = getattr(Tensor, func.__name__, None) is func
            return self.apply(function, x, None, name, kind_of(function) or RECTIFIER, method)
        result = func(*args, **kwargs)
        if outputs := _tensors(result):
            self._follow(name, self.read((args, kwargs)), outputs)
        return result

    def apply(
        self, function: Callable, x: Tensor, slot: Any, was: str, kind: Kind, method: bool = False
    ) -> Tensor:
        self._inside = True
        try:
            [trace], (owner, frame) = self.read(x), _caller()
            axis = trace.axis if trace.axis is not None else 1 if x.dim() > 3 else -1
            place = owner, frame.f_code, frame.f_lasti
            channels = x.shape[axis] if x.dim() else 1
            call = Call(slot, was, kind, *place, channels, axis, x.new_empty(0), method)
            version, y = x._version, function(x)
            if x._version != version:  # a copy, to see which of the two the model goes on with
                call.overwrote, trace.overwritten_by, y = True, call, y.clone()
            self.calls.append(call)
            self._traces[id(y)] = _Trace(y, trace.axis, trace.sources | {call}, call)
            return y
        finally:
            self._inside = False

    def read(self, values: Any) -> list[_Trace]:
        traces = [self._traces.setdefault(id(t), _Trace(t)) for t in _tensors(values)]
        for trace in traces:
            if trace.result_of:
                trace.result_of.result_read = True
            if trace.overwritten_by:
                trace.overwritten_by.input_read = True
        return traces

    def _follow(self, name: str, inputs: list[_Trace], outputs: list[Tensor]) -> None:
        sources = frozenset().union(*(trace.sources for trace in inputs))
        mixing = name in _MIXING or name.startswith(("conv", "scaled_dot", "multi_head"))
        signals = [t for t in inputs if t.tensor.dim() and not isinstance(t.tensor, nn.Parameter)]
        product = name in ("mul", "imul", "rmul", "addcmul", "lerp") and len(signals) > 1
        for call in sources:
            call.mixed |= mixing
            call.multiplies |= product
        for output in outputs:
            kept = frozenset() if mixing or product else sources
            self._traces[id(output)] = _Trace(output, _axis(name, inputs, output), kept)


def _tensors(values: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _axis(name: str, inputs: list[_Trace], output: Tensor) -> int | None:
    """Where the channels of the last layer lie in the output: -1 if last, or else from 0."""
    if name in _CHANNELS_LAST:
        return -1
    if name.startswith("conv") and name[-1] == "d":
        return output.dim() - 1 - int(name[-2])
    if name in ("batch_norm", "group_norm", "instance_norm"):
        return 1
    for x, axis in ((t.tensor, t.axis) for t in inputs if t.axis is not None):
        if name in ("permute", "transpose", "movedim", "swapaxes", "t", "get"):  # get is x.T
            layout = list(zip(output.shape, output.stride(), strict=True))
            if (channels := (x.shape[axis], x.stride(axis))) in layout:
                return -1 if layout[-1] == channels else layout.index(channels)
        elif (
            x.dim() == output.dim()
            or (axis == -1 and x.shape[-1:] == output.shape[-1:])
            or (0 <= axis < output.dim() and x.shape[: axis + 1] == output.shape[: axis + 1])
        ):
            return axis
    return None


def _caller() -> tuple[nn.Module | None, FrameType]:
    """The frame that made the call, and the innermost module whose method is running."""
    frame: Any = sys._getframe()
    while frame.f_globals.get("__name__", "").startswith(_PLUMBING):
        frame = frame.f_back
    outer = frame
    while outer:
        first = (
            outer.f_locals.get(outer.f_code.co_varnames[0]) if outer.f_code.co_argcount else None
        )
        if isinstance(first, nn.Module):
            return first, frame
        outer = outer.f_back
    return None, frame


class Probe(nn.Module):
    """Stands in for an activation module while the model is watched."""

    def __init__(self, slot: tuple[nn.Module, str], kind: Kind) -> None:
        super().__init__()
        self.slot, self.kind, self.original = slot, kind, getattr(*slot)
        self.watcher: Watcher

    def __call__(self, x: Tensor) -> Tensor:
        return self.watcher.apply(
            self.original, x, self.slot, type(self.original).__name__, self.kind
        )
