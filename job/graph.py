"""The one graph. Its sources and sinks are arguments."""

from operator import itemgetter

from pyflink.common import Types
from pyflink.datastream import DataStream

from udfs.flink.split import Split, tag_of
from udfs.flink.state import config_descriptor
from udfs.flink.track import Track

JOB_OPTIONS = {
    # State written in one mode does not restore in the other.
    "python.execution-mode": "thread",
    "state.backend.type": "rocksdb",
    "pipeline.max-parallelism": "720",
}
"""What the job needs wherever it runs."""


def build(deliveries: DataStream, config: DataStream, track: Track) -> DataStream:
    """From `(device_id, encoded Delivery)` and encoded config records to every stream's tagged records."""
    return (
        deliveries.key_by(itemgetter(0), key_type=Types.STRING())
        .connect(config.broadcast(config_descriptor()))
        .process(track, Types.STRING())
        .name("track")
        .uid("track")
    )


def side_outputs(tagged: DataStream, streams: list[str]) -> dict[str, DataStream]:
    """Each stream's records, as JSON text."""
    split = tagged.process(Split(streams)).name("split")
    return {stream: split.get_side_output(tag_of(stream)) for stream in streams}
