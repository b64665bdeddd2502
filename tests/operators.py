"""Stands where Flink does, for one of the job's own operators."""

from collections import defaultdict

from state_schemas.times import ALWAYS, NEVER


class MemoryStore:
    def __init__(self):
        self.cells, self.pages, self.shared, self.timers = {}, defaultdict(dict), {}, {}
        self.moved_bytes = 0

    def cell(self, key, number):
        return self._counted(self.cells.get((key, number)))

    def page(self, key, number):
        return self._counted(self.pages[key].get(number))

    def set_cell(self, key, number, value):
        self._put(self.cells, (key, number), value)

    def set_page(self, key, number, value):
        self._put(self.pages[key], number, value)

    def set_shared(self, name, value):
        self._put(self.shared, name, value)

    def set_timer(self, key, at):
        assert key not in self.timers, "a key has one timer"
        self.timers[key] = at

    def unset_timer(self, key, at):
        assert self.timers.pop(key) == at

    def _put(self, where, name, value):
        where.pop(name, None) if value is None else where.update({name: self._counted(value)})

    def _counted(self, value):
        self.moved_bytes += len(value or b"")
        return value


class Runtime:
    """Like a job that is behind, it writes only what it must until it is asked for a checkpoint."""

    def __init__(self, make):
        """`make` gives the operator, from the store."""
        self.store, self._make, self.watermark = MemoryStore(), make, ALWAYS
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

    def batch(self, records=(), watermark=ALWAYS):
        """Takes pairs of a key and bytes, and then the watermark. Gives all that comes out."""
        operator, timers, self.watermark = self.operator, self.store.timers, max(self.watermark, watermark)
        for key, record in records:
            operator.take(key, record)
        for key in [key for key, at in timers.items() if at <= self.watermark]:
            del timers[key]
            operator.fire(key)
        operator.pass_time(self.watermark)
        while not operator.run(100):
            pass
        operator.write(0)
        assert all(at > min(self.watermark, NEVER - 1) for at in timers.values()), "time would never move on"
        outputs = [output for _, own in operator.outputs for output in own]
        operator.outputs.clear()
        return outputs
