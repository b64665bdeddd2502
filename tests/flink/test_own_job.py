"""`steadfence.flink.geofence` by the machine's clock, on streams that never end. The guide's example has event time."""

import json
import time

import pytest
from pyflink.common import Duration, Types, WatermarkStrategy
from pyflink.datastream import OutputTag
from pyflink.datastream.connectors.file_system import FileSource, StreamFormat

from job.embedded import embedded_flink
from steadfence.flink import geofence
from tests.story import HOME, circle

pytestmark = pytest.mark.flink


def test_a_silent_stream_of_config_holds_nothing_up_and_a_later_edit_takes_hold(tmp_path):
    def drop(folder, *records):
        (tmp_path / "draft").write_text("".join(json.dumps(record) + "\n" for record in records))
        (tmp_path / "draft").rename(tmp_path / folder / str(time.time_ns()))

    def lines(env, folder):
        (tmp_path / folder).mkdir()
        source = FileSource.for_record_stream_format(StreamFormat.text_line_format(), str(tmp_path / folder))
        watched = source.monitor_continuously(Duration.of_millis(200)).build()
        return env.from_source(watched, WatermarkStrategy.no_watermarks(), folder, Types.STRING())

    with embedded_flink(tmp_path, 2, tmp_path / "flink.log") as env:
        events = geofence(lines(env, "fixes"), lines(env, "config"), config_quiet_s=3)
        lon, lat = HOME.lonlat(0, 0)
        drop("config", circle(name="home", owner="ann"))
        drop(
            "fixes",
            {
                "device_id": "phone",
                "person_id": "ann",
                "ts": time.time(),
                "lat": lat,
                "lon": lon,
                "accuracy_m": 5,
            },
            [1],
        )
        rejected = events.get_side_output(OutputTag("rejected", Types.STRING()))
        with events.union(rejected).execute_and_collect() as output:
            first = [json.loads(next(output)) for _ in range(2)]
            drop("config", circle(name="home", owner="ann", removed=True))
            last = json.loads(next(output))
    assert {one.get("type") or one["reason"] for one in first} == {"geofence_enter", "unreadable"}
    assert (last["type"], last["cause"], last["owner"]) == ("geofence_exit", "fence_removed", "ann")
