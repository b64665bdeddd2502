"""Keeps the pauses of Python's garbage collector short. A look through 100,000 fences stops the job for 400 ms."""

import gc
from time import monotonic

_MOST_YOUNG = 5000


class Collector:
    """Collects the objects that survive a batch once, and then freezes them so that later collections skip them.

    A frozen object is still freed when its reference count reaches zero, but an unreachable cycle of them is not.
    """

    def __init__(self, count_every_s: float = 600) -> None:
        self._alive, self._counted_at, self._count_every_s = 0, monotonic(), count_every_s
        # The interpreter outlives a job, so release whatever an earlier job froze.
        gc.unfreeze()
        gc.set_threshold(1_000_000)

    def after_batch(self) -> None:
        if gc.get_count()[0] > _MOST_YOUNG:
            gc.collect(0)
            gc.freeze()
        if monotonic() >= self._counted_at + self._count_every_s:
            self._counted_at = monotonic()
            # Run a full collection whenever the number of frozen objects has doubled, so that dead cycles make up half
            # of them at most.
            if not self._alive:
                self._alive = gc.get_freeze_count()
            elif gc.get_freeze_count() >= 2 * self._alive:
                gc.unfreeze()
                gc.collect()
                gc.freeze()
                self._alive = gc.get_freeze_count()
