"""The strategies by name. Each is imported on use, since PPO brings torch and gymnasium."""

from importlib import import_module

from actsearch.controller.protocol import Controller
from actsearch.errors import unknown
from actsearch.space.grammar import Space

STRATEGIES = {
    "ppo": ("ppo", "PPO"),
    "exhaustive": ("enumeration", "Exhaustive"),
    "random": ("enumeration", "Random"),
}
DEFAULT_STRATEGY = "ppo"


def create_controller(strategy: str, space: Space, seed: int) -> Controller:
    if strategy not in STRATEGIES:
        raise unknown("strategy", strategy, STRATEGIES)
    module, name = STRATEGIES[strategy]
    return getattr(import_module(f"actsearch.controller.{module}"), name)(space, seed)
