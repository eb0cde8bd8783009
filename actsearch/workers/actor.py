"""What runs in a Ray worker's process."""

import os
import time
from collections.abc import Iterator

from actsearch.workers.inline import InlinePool, this_place
from actsearch.workers.pool import Event, Finished, Job, Place, Progress
from actsearch.workers.session import USER_HOME


class Trainer:
    def __init__(self, stored: list) -> None:
        """`stored` holds the equipment's reference: loading it may already run a user's code."""
        import ray

        if USER_HOME in os.environ:
            os.environ["HOME"] = os.environ[USER_HOME]
        self._pool = InlinePool(ray.get(stored[0]))

    def greet(self) -> Place:
        import ray

        cards = ",".join(map(str, ray.get_gpu_ids()))
        return this_place(cards or None)

    def run(self, job: Job, interval: float) -> Iterator[list[Event]]:
        """Sends something every `interval` seconds, even in a long step, and news at once."""
        self._pool.submit(job)
        while True:
            events: list[Event] = []
            due = time.monotonic() + interval
            while (left := due - time.monotonic()) > 0 and all(
                isinstance(event, Progress) for event in events
            ):
                events = self._pool.poll(left) or events
            yield events
            if events and isinstance(events[-1], Finished):
                return
