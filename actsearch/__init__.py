"""Search for neural activation functions. Exports are lazy, so that importing costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from actsearch.errors import InputError
    from actsearch.layers.activation import Activation
    from actsearch.space.parser import parse

__all__ = ["Activation", "InputError", "parse"]

_HOMES = {"Activation": "layers.activation", "InputError": "errors", "parse": "space.parser"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'actsearch' has no attribute {name!r}")
    return getattr(import_module(f"actsearch.{_HOMES[name]}"), name)
