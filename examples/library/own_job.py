"""Geofencing as one step of a PyFlink job of your own: python examples/library/own_job.py"""

import json
import os
import sys

from pyflink.common import Configuration, Types, WatermarkStrategy
from pyflink.common.watermark_strategy import TimestampAssigner
from pyflink.datastream import OutputTag, StreamExecutionEnvironment

from steadfence.flink import geofence

DEPOT = {
    "type": "Feature",
    "id": "depot",
    "geometry": {"type": "Point", "coordinates": [11.575, 48.137]},
    "properties": {"radius_m": 100},
}
# A van drives east through the depot, with a fix each second.
FIXES = [
    {"device_id": "van-7", "ts": 1_711_008_000 + second, "lat": 48.137, "lon": 11.570 + second * 0.0001}
    for second in range(100)
]


class ReceivedAtOnce(TimestampAssigner):
    def extract_timestamp(self, value: str, record_timestamp: int) -> int:
        return json.loads(value)["ts"] * 1000


def main() -> None:
    options = Configuration()
    options.set_string("python.execution-mode", "thread")
    options.set_string("python.executable", sys.executable)
    # A Flink inside this process would otherwise listen on every interface, and so would PyFlink's own servers.
    os.environ["_python_worker_execution_mode"] = "process"  # noqa: SIM112
    for key in (
        "rest.bind-address",
        "rest.address",
        "jobmanager.bind-host",
        "taskmanager.bind-host",
        "taskmanager.host",
    ):
        options.set_string(key, "127.0.0.1")
    env = StreamExecutionEnvironment.get_execution_environment(options).set_parallelism(1)

    timing = WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(ReceivedAtOnce())
    fixes = env.from_collection(
        [json.dumps(fix) for fix in FIXES], Types.STRING()
    ).assign_timestamps_and_watermarks(timing)
    config = env.from_collection([json.dumps(DEPOT), "not JSON"], Types.STRING())

    events = geofence(fixes, config, event_time=True)
    rejected = events.get_side_output(OutputTag("rejected", Types.STRING()))

    for line in sorted(
        events.union(rejected).execute_and_collect(), key=lambda line: json.loads(line).get("ts", "")
    ):
        record = json.loads(line)
        print(*(record[name] for name in ("type", "fence_id", "ts", "origin", "reason") if name in record))


if __name__ == "__main__":
    main()
