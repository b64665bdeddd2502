"""The graph between files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from pyflink.common import Encoder, WatermarkStrategy
from pyflink.datastream import DataStream, StreamExecutionEnvironment
from pyflink.datastream.connectors.file_system import FileSink, FileSource, RollingPolicy, StreamFormat

from job import graph
from job.private_api import collect_async
from state_schemas.config import Clock, Logged
from state_schemas.config_lines import config_lines
from state_schemas.outputs import STREAMS
from state_schemas.times import ALWAYS, NEVER
from udfs.device.context import Tally
from udfs.flink.staged import KNOWN, WAKE, DecodeConfig, FetchClaims, FetchDelivery, LineTime
from udfs.flink.track import TALLY
from udfs.flink.wrapping import keyed_bytes
from udfs.people.owner import is_broadcast


def run_files(
    env: StreamExecutionEnvironment,
    staged: Path,
    config: Iterable[Logged],
    ends_at: int,
    folder: Path,
    links: bool,
    begins_at: int = ALWAYS,
    carried: Path | None = None,
    known: Iterable[Logged] = (),
) -> Iterator[Tally]:
    """Runs the job, which leaves each stream's parts in `folder / "parts"`. Yields progress as it goes.

    It starts from the state in `carried`, which has taken the `known` config, and leaves its own state there.
    """
    earlier = [KNOWN.encode() + line for line in config_lines(filter(is_broadcast, known)).splitlines(True)]
    wake = f"{WAKE}\n".encode() if carried else b""
    (folder / "config.txt").write_bytes(b"".join([*earlier, wake, config_lines([*config, Clock(NEVER)])]))
    in_order = WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(LineTime())
    # One reader keeps each device's deliveries in order, which their `complete_until` relies on.
    parallelism = env.get_parallelism()
    env.set_parallelism(1)
    deliveries = _lines(env, staged).assign_timestamps_and_watermarks(in_order)
    deliveries = deliveries.process(FetchDelivery(staged.with_suffix(".bin")), keyed_bytes()).name("fetch")
    validated = (
        _lines(env, folder / "config.txt").process(DecodeConfig(begins_at, ends_at, carried)).name("config")
    )
    claims = _lines(env, staged.with_suffix(".claims")).process(FetchClaims(), keyed_bytes()).name("claims")
    env.set_parallelism(parallelism)
    tagged = graph.build(deliveries, claims, validated, ends_at, links, carried=carried)
    streams = graph.side_outputs(tagged, [*STREAMS, TALLY])
    for name in STREAMS:
        sink = FileSink.for_row_format(str(folder / "parts" / name), Encoder.simple_string_encoder())
        streams[name].sink_to(sink.with_rolling_policy(RollingPolicy.on_checkpoint_rolling_policy()).build())
    tallies = collect_async(streams[TALLY])
    job = env.execute_async("steadfence run")
    for tally in tallies:
        yield msgspec.json.decode(tally, type=Tally)
    job.get_job_execution_result().result()


def _lines(env: StreamExecutionEnvironment, path: Path) -> DataStream:
    source = FileSource.for_record_stream_format(StreamFormat.text_line_format(), str(path)).build()
    return env.from_source(source, WatermarkStrategy.no_watermarks(), path.stem)
