"""A year of history: python -m benchmarks.year [VEHICLES]

Each vehicle reports every 10 s through a working day of four calls. One real week is judged for a tenth of the fleet,
and copied to the rest of the fleet and of the year under other ids. So the files have their real size.
"""

import os
import random
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc

from job.kafka.config_log import ConfigLog
from state_schemas.record import as_dict
from state_schemas.times import DAY_MS, to_iso
from steadfence.audit import archive
from steadfence.audit.segments import ROWS
from steadfence.engine.judging import judge
from steadfence.keeping import store
from steadfence.keeping.state import bytes_in
from steadfence.readers.intake import SCHEMA
from steadfence.readers.staging import stage
from steadfence.rejudge.asking import Asked, of_the_live_job
from tests.cluster.broker import Broker
from tests.gateway.served import Served
from tests.story import DAY, START, Trip, circle, config_of
from udfs.config.messages import fence_message

WEEKS, TOWNS, SITES = 52, 20, 10
TOWN_M = 30_000
FIRST_DAY = (time.time_ns() // 1_000_000 // DAY_MS - 8) * DAY_MS


def site_at(town: int, site: int) -> tuple[int, int]:
    return town * TOWN_M + site % 5 * 3000, site // 5 * 3000


FENCES = [
    circle(
        120, *site_at(town, site), name=f"site-{town}-{site}", free_s=900, customer="A customer of some size"
    )
    for town in range(TOWNS)
    for site in range(SITES)
]


def week_of(vehicle: int) -> pa.Table:
    rng, trip = random.Random(vehicle), Trip(f"truck-{vehicle}", seed=vehicle, scatter_m=4, speed_mps=0.0)
    trip.x, trip.y = site_at(vehicle % TOWNS, 0)
    for day in range(7):
        trip.t = (FIRST_DAY - START) / 1000 + day * DAY + 6 * 3600 + rng.randrange(3600)
        for site in rng.sample(range(SITES), 4):
            x, y = site_at(vehicle % TOWNS, site)
            trip.drive(x + 700, y + 700, 6, every=10).drive(x, y, 6, every=10).park(x, y, 6000, every=10)
    rows = pa.Table.from_pylist(
        [{"device_id": trip.device_id, "offset": 0} | as_dict(fix) for fix in trip.fixes], ROWS
    )
    for name in ("lat", "lon"):  # as trackers report them
        rows = rows.set_column(ROWS.names.index(name), name, pc.round(rows[name], 6))
    return rows


def fill(folder: Path, scratch: Path, vehicles: int, topic: str) -> None:
    rows = pa.concat_tables(map(week_of, range(vehicles // 10)))

    def add(_, intake):
        intake.begin("week")
        intake.add(rows.rename_columns(SCHEMA.names))
        return []

    staged = stage(add, scratch, FIRST_DAY + 8 * DAY_MS)
    outputs = judge(staged, config_of(FENCES), staged.last_received_at)
    with closing(store.opened(folder)) as history:
        history.execute("PRAGMA cache_size = -4000000")
        history.execute("BEGIN")
        store.take(history, (one for one in outputs if getattr(one, "stream", "") in store.STREAMS))
        [(real,)] = history.execute("SELECT max(span) FROM spans")
        for week, tenth in ((week, tenth) for week in range(WEEKS, 0, -1) for tenth in range(10)):
            history.execute(
                """INSERT INTO spans SELECT span + :real * :copy, kind, lower(hex(randomblob(12))),
                    device_id || :suffix, person_id, fence_id, owner, starts_at - :back, ends_at - :back, stands,
                    changed_at - :back, records
                FROM spans WHERE span <= :real AND ends_at < 1e15""",
                {
                    "real": real,
                    "copy": week * 10 + tenth,
                    "suffix": f"-{tenth}" * bool(tenth),
                    "back": (week + 1) * 7 * DAY_MS,
                },
            )
        history.execute(
            """INSERT INTO tags SELECT random() >> 16, spans.span FROM spans, (VALUES (1), (2), (3))
            WHERE spans.span > ? ORDER BY 1""",
            [real],
        )
        history.execute("COMMIT")
        store.scrub(history)
    (folder / "archive/fixes").mkdir(parents=True)
    (folder / "archive/topic.txt").write_text(topic)
    for hour in range(7 * 24):
        own = rows.filter(pc.equal(pc.divide(pc.subtract(rows["ts"], FIRST_DAY), 3_600_000), hour))
        # The other nine tenths work further north.
        copies = [
            own.set_column(
                0, "device_id", pc.binary_join_element_wise(own["device_id"], f"-{tenth}" * bool(tenth), "")
            ).set_column(3, "lat", pc.round(pc.add(own["lat"], tenth * 0.371), 6))
            for tenth in range(10)
        ]
        whole = pa.concat_tables(copies).sort_by("ts")
        archive.add(
            folder / "archive",
            0,
            range(hour, hour + 1),
            whole.set_column(1, "offset", pa.array(range(len(whole)), pa.int64())),
        )
    print(f"{vehicles:,} vehicles, {len(rows) / 7 / (vehicles // 10):,.0f} fixes and four visits a day each")
    print(
        f"a vehicle's day: {bytes_in(folder.glob('history.sqlite*')) / vehicles / 7 / WEEKS:,.0f} bytes of history, ",
        end="",
    )
    print(f"{bytes_in((folder / 'archive').rglob('*')) / vehicles / 7:,.0f} bytes of fixes")


def started_in_s(served: Served) -> float:
    began = time.perf_counter()
    served.start()
    return time.perf_counter() - began


def main(vehicles: int) -> None:
    with TemporaryDirectory() as name:
        scratch = Path(name)
        broker = Broker(scratch / "broker").start()
        served = Served(scratch, broker, "year", '[history]\nfolder = "kept"\n', partitions=1)
        try:
            served.start().kill()
            ConfigLog(served.kafka).append([fence_message(fence["id"], [fence]) for fence in FENCES])
            served.write("fixes", *[{}] * 7 * 24, key="steadfence:heartbeat")
            empty_s = started_in_s(served)
            served.kill()
            fill(scratch / "kept", scratch / "staged", vehicles, served.kafka.topic("fixes"))
            os.sync()
            print(
                f"the gateway has its view in {started_in_s(served):.1f} s, and in {empty_s:.1f} s with no history"
            )
            times_ms = []
            for month in range(1, 11):
                since = FIRST_DAY - (month + 1) * 30 * DAY_MS
                asked = {
                    "fence": f"site-{month}-3",
                    "from": to_iso(since),
                    "to": to_iso(since + 30 * DAY_MS),
                    "limit": 1000,
                }
                began = time.perf_counter()
                page = served.http.get("/v1/visits", params=asked).json()
                times_ms.append((time.perf_counter() - began) * 1000)
                assert page["next"] is None
            print(
                f"a month of one site, {len(page['visits'])} visits: "
                f"{sorted(times_ms)[5]:.0f} ms, at most {max(times_ms):.0f} ms"
            )
            redrawn = circle(200, *site_at(3, 3), name="site-3-3")
            served.http.put("/v1/fences/site-3-3", json=redrawn).raise_for_status()
            served.kill()
            began = time.perf_counter()
            answer = of_the_live_job(served.kafka, scratch / "kept", Asked(FIRST_DAY, ["site-3-3"]))
            print(
                f"rejudge of one site for a week: {answer.devices} devices, {answer.fixes:,} fixes, ", end=""
            )
            print(f"{len(answer.changes)} changes, {time.perf_counter() - began:.1f} s")
        finally:
            served.kill()
            broker.stop()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
