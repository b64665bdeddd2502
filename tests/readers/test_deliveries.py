import random
from collections import Counter

import pytest

from steadfence.readers import deliveries

TS = 1_711_029_900_000


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(deliveries, "WINDOW_ROWS", 40)
    monkeypatch.setattr(deliveries, "WINDOW_ROWS_PER_DEVICE", 10)
    monkeypatch.setattr(deliveries, "DELIVERY_FIXES", 7)


def table(rows):
    return "device_id,ts,lat,lon,received_at\n" + "".join(f"{d},{TS},1,2,{TS + ms}\n" for d, ms in rows)


@pytest.mark.parametrize(("devices", "moments"), [(1, 5000), (6, 200), (30, 5000), (3, 1)])
def test_every_fix_is_delivered_once_in_order_and_every_promise_holds(stage, monkeypatch, devices, moments):
    rng = random.Random(devices)
    rows = [(f"d{rng.randrange(devices)}", rng.randrange(moments)) for _ in range(900)]
    result = stage(table(rows), name="f")

    expected = sorted((device, TS + ms, line) for line, (device, ms) in enumerate(rows, 2))
    delivered = [(device, fix.received_at, int(fix.origin[2:])) for device, fix in result.fixes]
    assert sorted(delivered, key=lambda row: row[0]) == expected
    receipts = [received_at for _, received_at, _ in expected]
    assert (result.staged.first_received_at, result.staged.last_received_at) == (min(receipts), max(receipts))
    assert result.staged.devices == devices

    times = [time for time, _ in result.lines]
    assert times == sorted(times) and set(times) <= set(receipts)
    for place, (time, delivery) in enumerate(result.lines):
        end = min((t for t in times if t > time), default=max(receipts) + 1)
        assert len(delivery.fixes) <= 7 and all(time <= fix.received_at < end for fix in delivery.fixes)
        following = [
            d for t, d in result.lines[place + 1 :] if (t, d.device_id) == (time, delivery.device_id)
        ]
        assert delivery.complete_until == (following[0].fixes[0].received_at if following else end) - 1

    before = result.lines
    monkeypatch.setattr(deliveries, "_BATCH_ROWS", 13)
    assert stage(table(rows), name="f").lines == before


@pytest.mark.parametrize(("devices", "window_rows"), [(2, 40), (12, 120)])
def test_a_window_grows_with_the_fleet(stage, devices, window_rows):
    result = stage(table((device, second * 1000) for second in range(100) for device in range(devices)))
    sizes = Counter(time for time, delivery in result.lines for _ in delivery.fixes)
    assert set(sizes.values()) == {window_rows}
