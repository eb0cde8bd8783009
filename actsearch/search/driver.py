"""Hold a run until its work is done, through any outage of its database."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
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
    with closing(Relay(pool)) as relay, _interruptible():

        def attempt() -> T:
            relay.detach()
            with claim_run(database, name, kind, settings) as run:
                return work(Runner(run, relay))

        return patiently(attempt)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Python drops an interrupt that lands in a weak reference's callback, as freed nodes have."""
    before = sys.unraisablehook

    def again(dropped: Any) -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            return before(dropped)
        stop = signal.SIGINT if callable(signal.getsignal(signal.SIGINT)) else signal.SIGTERM
        return threading.Timer(0.01, signal.pthread_kill, [threading.get_ident(), stop]).start()

    sys.unraisablehook = again
    try:
        yield
    finally:
        sys.unraisablehook = before
