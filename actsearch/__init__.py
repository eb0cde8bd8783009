"""Search for neural activation functions. Exports are lazy, so that importing costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from actsearch.api import dataframe, reevaluate, run_search, stability, top
    from actsearch.errors import InputError
    from actsearch.evaluation.objective.training import Training
    from actsearch.layers.activation import Activation, param_groups
    from actsearch.layers.export import export
    from actsearch.layers.swap.replace import replace_activations
    from actsearch.layers.towers import Towers
    from actsearch.space.parser import parse

__all__ = [
    "Activation",
    "InputError",
    "Towers",
    "Training",
    "dataframe",
    "export",
    "param_groups",
    "parse",
    "reevaluate",
    "replace_activations",
    "run_search",
    "stability",
    "top",
]

_HOMES = {
    "Activation": "layers.activation",
    "InputError": "errors",
    "Towers": "layers.towers",
    "Training": "evaluation.objective.training",
    "export": "layers.export",
    "param_groups": "layers.activation",
    "parse": "space.parser",
    "replace_activations": "layers.swap.replace",
    **dict.fromkeys(("dataframe", "reevaluate", "run_search", "stability", "top"), "api"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'actsearch' has no attribute {name!r}")
    return getattr(import_module(f"actsearch.{_HOMES[name]}"), name)
