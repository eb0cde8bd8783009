"""Hold a run until its work is done, through any outage of its database."""

from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any, TypeVar

from actsearch.db.claim import claim_run
from actsearch.db.outage import patiently
from actsearch.search.runner import Runner
from actsearch.workers.pool import Pool
from actsearch.workers.relay import Relay

T = TypeVar("T")


def drive(
    database: str,
    name: str,
    kind: str,
    settings: Mapping[str, Any],
    pool: Pool,
    work: Callable[[Runner], T],
) -> T:
    """After an outage, `work` starts again from what had committed, as in any resume."""
    with closing(Relay(pool)) as relay:

        def attempt() -> T:
            relay.detach()
            with claim_run(database, name, kind, settings) as run:
                return work(Runner(run, relay))

        return patiently(attempt)
