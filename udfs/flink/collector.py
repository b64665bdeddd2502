"""Keeps the pauses of Python's garbage collector short. A look through 100,000 fences stops the job for 400 ms."""

import gc

_LOOK_EVERY = 16
_MOST_UNFROZEN = 30_000


class Collector:
    """It freezes what has lasted. Frozen objects are still freed by their counts, but a dead cycle of them is not."""

    def __init__(self) -> None:
        self._batches = self._alive = 0
        gc.unfreeze()  # The interpreter outlasts a job.
        gc.set_threshold(5000, 3)

    def after_batch(self) -> None:
        self._batches += 1
        if self._batches % _LOOK_EVERY or len(gc.get_objects(2)) <= _MOST_UNFROZEN:
            return
        # Each time that the frozen have doubled, all are looked through, so dead cycles are at most half of them.
        is_thorough = gc.get_freeze_count() >= 2 * self._alive
        if is_thorough:
            gc.unfreeze()
        gc.collect()
        gc.freeze()
        if is_thorough:
            self._alive = gc.get_freeze_count()
