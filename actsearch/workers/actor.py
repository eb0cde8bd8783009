"""What runs in a Ray worker's process."""

import time
from collections.abc import Iterator

from actsearch.workers.inline import InlinePool, this_place
from actsearch.workers.pool import Equipment, Event, Finished, Job, Place, Progress


class Trainer:
    def __init__(self, equipment: Equipment) -> None:
        self._pool = InlinePool(equipment)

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
