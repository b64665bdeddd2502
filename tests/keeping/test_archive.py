"""An archive's files, with no Kafka."""

import pyarrow as pa
import pytest

from state_schemas.config import Forget
from state_schemas.record import as_dict
from state_schemas.times import NEVER
from steadfence.audit import archive
from steadfence.audit.boxes import boxes_of, devices_near, last_named
from steadfence.audit.erasing import recall, without_erased
from steadfence.audit.segments import ROWS, segments_in
from steadfence.erased import Erased
from tests.story import DAY, Place, Trip, circle, config_of, ms


def rows_of(*trips):
    rows = [{"device_id": trip.device_id} | as_dict(fix) for trip in trips for fix in trip.fixes]
    rows.sort(key=lambda row: row["received_at"])
    return pa.Table.from_pylist([row | {"offset": number} for number, row in enumerate(rows)], ROWS)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "fixes").mkdir()
    return tmp_path


def test_a_segment_gives_back_each_devices_fixes_in_order_and_reads_only_those_asked_for(folder):
    rows = rows_of(*(Trip(name, scatter_m=5).park(0, seconds=9000) for name in ("b", "é", "a", "d")))
    archive.add(folder, 0, range(len(rows)), rows)
    [segment] = segments_in(folder / "fixes")
    assert segment.whole().sort_by("offset") == rows
    assert segment.extent("received_at") == (ms(1), ms(9000))
    groups = list(segment.rows(["é"]))
    assert len(groups) < len(list(segment.rows()))
    assert pa.concat_tables(groups) == rows.filter(pa.compute.field("device_id") == "é")


def test_old_segments_go_and_the_archive_still_knows_how_far_it_had_got_and_whose_a_device_is(folder):
    first = rows_of(Trip("phone", person_id="ann").park(0))
    later = rows_of(Trip("phone").wait(5 * DAY).park(0))
    for offsets, rows in ((range(20), first), (range(20, 50), ROWS.empty_table()), (range(50, 70), later)):
        archive.add(folder, 0, offsets, rows)
    assert [(one.start, one.stop) for one in segments_in(folder / "fixes")] == [(0, 50), (50, 70)]
    assert archive.expire(folder, ms(DAY)) == 20
    erased = Erased([Forget("person", "ann", ms(6 * DAY))])
    recall(last_named(pa.concat_tables(archive.boxes_in(folder)), "person_id", NEVER), erased)
    assert len(without_erased(later, erased)) == 0
    assert [archive.expire(folder, ms(9 * DAY)) for _ in range(2)] == [20, 0]
    assert archive.reached(folder) == {0: 70}
    assert [len(one.whole()) for one in segments_in(folder / "fixes")] == [0]
    assert pa.concat_tables(archive.boxes_in(folder))["west"].null_count == 1


@pytest.mark.parametrize("place", [Place(), Place(-17, 179.999)])
def test_a_device_is_near_if_its_fixes_or_the_way_between_two_of_them_are(place):
    trips = [
        Trip("parked", place).park(0),
        Trip("leaps over", place).fix(-5000).fix(5000, after=1800),
        Trip("far", place).park(0, 9000),
        Trip("long ago", place).wait(-DAY).park(0),
    ]
    [_, fence] = config_of([circle(place=place)])
    assert devices_near(boxes_of(rows_of(*trips)), fence.boxes, ms(0)) == {"parked", "leaps over"}
