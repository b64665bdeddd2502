"""Stands where Flink does, for one of the job's own operators, and holds it to Flink's rules."""

from state_schemas.times import BEGINNING_OF_TIME, NEVER
from steadfence.engine import runtime


class MemoryStore(runtime.MemoryStore):
    moved_bytes = 0

    def cell(self, key, number):
        return self._counted(super().cell(key, number))

    def page(self, key, number):
        return self._counted(super().page(key, number))

    def put(self, where, name, value):
        super().put(where, name, self._counted(value))

    def set_timer(self, key, at):
        assert key not in self.timers, "a key has one timer"
        super().set_timer(key, at)

    def unset_timer(self, key, at):
        assert self.timers.pop(key) == at

    def _counted(self, value):
        self.moved_bytes += len(value or b"")
        return value


class Runtime:
    """Like a job that is behind, it writes only what it must until it is asked for a checkpoint."""

    def __init__(self, make):
        """`make` gives the operator, from the store."""
        self.store, self._make, self.watermark = MemoryStore(), make, BEGINNING_OF_TIME
        self.operator = make(self.store)

    def checkpoint(self):
        assert self.operator.write(10**9)
        return self.store

    def restore(self):
        """From a checkpoint, with nothing in memory."""
        self.operator = self._make(self.checkpoint())
        self.operator.watermark = self.watermark
        for (key, number), value in self.store.cells.items():
            if number == 0:
                self.operator.restore(key, value)

    def batch(self, records=(), watermark=BEGINNING_OF_TIME):
        """Takes pairs of a key and bytes, and then the watermark. Gives all that comes out."""
        self.watermark = max(self.watermark, watermark)
        outputs = runtime.run_batch(self.operator, self.store, records, self.watermark)
        passed = min(self.watermark, NEVER - 1)
        assert (self.store.first_timer() or [NEVER])[0] > passed, "time would never move on"
        return outputs
