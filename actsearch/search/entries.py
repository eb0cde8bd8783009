"""Who enters a study, and under which recipes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from actsearch.db.database import is_new
from actsearch.errors import InputError
from actsearch.evaluation.recipes import Wish, resolve, stored_task
from actsearch.evaluation.task import Task
from actsearch.search import results
from actsearch.search.resources import with_data
from actsearch.search.study import Venue
from actsearch.search.verdict import Entrant
from actsearch.space.expression import Expression
from actsearch.space.identity import FunctionIndex
from actsearch.space.named import BASELINES
from actsearch.space.parser import parse

DEFAULT_TOP = 5


@dataclass(frozen=True)
class Entries:
    formulas: Sequence[str] = ()
    search: str | None = None
    top: int | None = None
    recipes: Sequence[str] = ()  # none means the wish's, or else the search's
    wish: Wish = field(default_factory=Wish)
    seed: int = 0


def gather(entries: Entries, venue: Venue) -> tuple[list[Expression], dict[str, Task], Venue]:
    """The finalists and the recipes. The venue learns where a search had its data."""
    finalists = [*map(parse, entries.formulas)]
    searched: dict[str, Any] = {}
    if entries.search or entries.top or not finalists:
        if not (entries.search or entries.top) and is_new(venue.database):
            raise InputError("name the formulas to train, or a --file of them, or a --search")
        count = entries.top or DEFAULT_TOP
        best, searched = results.finalists(venue.database, entries.search, count)
        finalists += map(parse, best)
        venue = replace(venue, machine=with_data(venue.machine, searched["data"]))
    before = stored_task(searched) if searched else None
    wishes = [replace(entries.wish, recipe=name) for name in entries.recipes] or [entries.wish]
    return finalists, dict(resolve(w, before, searched.get("recipe")) for w in wishes), venue


def enter(finalists: Sequence[Expression], baselines: Sequence[Expression]) -> list[Entrant]:
    """Each function once, under a baseline's spelling if it is one."""
    index, names = FunctionIndex(), {parse(name): name for name in BASELINES}
    rivals = dict.fromkeys(index.add(e) for e in baselines)
    entered = dict.fromkeys(index.add(e) for e in finalists)
    return [
        Entrant(e.text, names.get(e, e.text), e in entered, e in rivals) for e in entered | rivals
    ]
