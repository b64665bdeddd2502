"""Writes that wait in a list of orders, against state that is written at once."""

import random

import pytest
from msgspec import msgpack

from udfs.flink.buffers import ARRIVALS, DEVICE, PAGE, SET, UNSET, Orders


class Stored:
    """Where the orders end up."""

    def __init__(self):
        self.cells, self.pages, self.timers = {}, {}, set()

    def carry_out(self, orders):
        for kind, key, number, value in orders:
            if kind in (SET, UNSET):
                (self.timers.add if kind == SET else self.timers.remove)((key, number))
            elif kind == PAGE:
                self.pages[key, number] = value
            else:
                self.cells[key, kind] = value

    def cell(self, key, kind):
        return self.cells.get((key.decode(), kind))

    def page(self, key, number):
        return self.pages.get((key.decode(), number))

    def pagesOf(self, key):
        return msgpack.encode(
            [(n, page) for (of, n), page in self.pages.items() if page and of == key.decode()]
        )


@pytest.mark.parametrize("seed", range(20))
def test_every_read_gives_the_last_write_and_a_checkpoint_lacks_none(seed):
    rng, stored, cells, pages = random.Random(seed), Stored(), {}, {}
    orders = Orders(stored)
    for _ in range(1500):
        key = orders.key = rng.choice("abcdefgé")
        kind, number = rng.choice([ARRIVALS, DEVICE]), rng.randrange(-2, 2)
        own = pages.setdefault(key, {})
        assert orders.cells[kind].value() == cells.get((key, kind))
        assert orders.whole() == own
        if number in own:
            assert orders[number] == own[number]
        else:
            with pytest.raises(KeyError):
                orders[number]
        if rng.random() < 0.2:
            orders.cells[kind].clear()
            del orders[number]
            cells[key, kind] = None
            own.pop(number, None)
        else:
            cells[key, kind], own[number] = rng.randbytes(4), rng.randbytes(4)
            orders.cells[kind].update(cells[key, kind])
            orders[number] = own[number]
        if (then := rng.random()) < 0.2:
            stored.carry_out(orders.take(0 if then < 0.03 else 3))
        if then < 0.03:
            assert stored.cells == cells
            orders = Orders(stored)


@pytest.mark.parametrize("seed", range(20))
def test_a_timer_fires_in_the_batch_whose_watermark_reaches_it_and_in_no_other(seed):
    rng, stored, plain = random.Random(seed), Stored(), {}
    orders = Orders(stored)
    for watermark in range(0, 2000, 10):
        orders.reaches = watermark
        orders.due = dict.fromkeys(timer for timer in stored.timers if timer[1] <= watermark)
        stored.timers -= orders.due.keys()
        for orders.key in rng.choices("abcdef", k=4):
            if orders.key in plain:
                orders.delete_event_time_timer(plain.pop(orders.key))
            if rng.random() < 0.8:
                plain[orders.key] = watermark + rng.randrange(-10, 40)
                orders.register_event_time_timer(plain[orders.key])
        assert set(orders.due) == {timer for timer in plain.items() if timer[1] <= watermark}
        plain = {key: at for key, at in plain.items() if at > watermark}
        stored.carry_out(orders.take(0))
        assert stored.timers == set(plain.items())
