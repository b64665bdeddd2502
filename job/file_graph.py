"""The graph between files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from pyflink.common import Encoder, WatermarkStrategy
from pyflink.datastream import DataStream, StreamExecutionEnvironment
from pyflink.datastream.connectors.file_system import FileSink, FileSource, RollingPolicy, StreamFormat

from job import graph
from job.jars import track_jar
from job.private_api import collect_async, java_stream, jvm
from state_schemas.config import Clock, Logged
from state_schemas.config_lines import config_lines
from state_schemas.outputs import STREAMS
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.device.context import Tally
from udfs.flink.decoding import KNOWN, WAKE, DecodeConfig, FetchDeliveries
from udfs.flink.orders import TALLY
from udfs.flink.release import Recipe
from udfs.people.owner import is_broadcast


def run_files(
    env: StreamExecutionEnvironment,
    staged: Path,
    config: Iterable[Logged],
    ends_at: int,
    folder: Path,
    links: bool,
    begins_at: int = BEGINNING_OF_TIME,
    carried: Path | None = None,
    known: Iterable[Logged] = (),
) -> Iterator[Tally]:
    """Runs the job, which leaves each stream's parts in `folder / "parts"`. Yields progress as it goes.

    It starts from the state in `carried`, which has taken the `known` config, and leaves its own state there.
    """
    earlier = [KNOWN + line for line in config_lines(filter(is_broadcast, known)).splitlines(True)]
    wake, claims = WAKE + b"\n" if carried else b"", staged.with_suffix(".claims").read_bytes()
    (folder / "config.txt").write_bytes(
        b"".join([*earlier, wake, config_lines([*config, Clock(NEVER)]), claims])
    )
    env.add_jars(track_jar().as_uri())
    # One reader keeps each device's deliveries in order, which their `complete_until` relies on.
    parallelism = env.get_parallelism()
    env.set_parallelism(1)
    index = DataStream(
        java_stream(_lines(env, staged)).assignTimestampsAndWatermarks(jvm().steadfence.LineTime())
    )
    fetched = graph.batched("fetch", index, Recipe(FetchDeliveries, staged.with_suffix(".bin")))
    recipe = Recipe(DecodeConfig, begins_at, ends_at, carried)
    decoded = graph.batched("config", _lines(env, folder / "config.txt"), recipe)
    env.set_parallelism(parallelism)

    tagged = graph.build(fetched, decoded, ends_at, links, carried=carried)
    streams = graph.side_outputs(tagged, [*STREAMS, TALLY])
    for name in STREAMS:
        sink = FileSink.for_row_format(str(folder / "parts" / name), Encoder.simple_string_encoder())
        streams[name].sink_to(sink.with_rolling_policy(RollingPolicy.on_checkpoint_rolling_policy()).build())
    tallies = collect_async(streams[TALLY])
    job = env.execute_async("steadfence run")
    for lines in tallies:
        yield from (Tally(*msgspec.json.decode(line)) for line in lines.splitlines())
    job.get_job_execution_result().result()


def _lines(env: StreamExecutionEnvironment, path: Path) -> DataStream:
    source = FileSource.for_record_stream_format(StreamFormat.text_line_format(), str(path)).build()
    return env.from_source(source, WatermarkStrategy.no_watermarks(), path.stem)
