"""The strategies by name. Each is imported on use, since PPO brings torch and gymnasium."""

from importlib import import_module

from actsearch.controller.protocol import Brief, Controller
from actsearch.errors import InputError, unknown

STRATEGIES = {
    "guided": ("guided", "Guided"),
    "evolution": ("evolution", "Evolution"),
    "ppo": ("ppo", "PPO"),
    "exhaustive": ("enumeration", "Exhaustive"),
    "random": ("enumeration", "Random"),
}
DEFAULT_STRATEGY = "guided"
AS_PUBLISHED = ("ppo", "exhaustive")  # they train every proposal in full, unless told otherwise


def create_controller(strategy: str, brief: Brief) -> Controller:
    if strategy not in STRATEGIES:
        raise unknown("strategy", strategy, STRATEGIES)
    if brief.starts and strategy != "evolution":
        raise InputError("only --strategy evolution can --start from given functions")
    module, name = STRATEGIES[strategy]
    return getattr(import_module(f"actsearch.controller.{module}"), name)(brief)
