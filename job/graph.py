"""The one graph. Its sources and sinks are arguments."""

from operator import itemgetter

from pyflink.common import Types
from pyflink.datastream import DataStream

from state_schemas.outputs import STREAMS
from udfs.flink.split import Split, tag_of
from udfs.flink.state import config_descriptor
from udfs.flink.track import TALLY, Track


def build(deliveries: DataStream, config: DataStream, ends_at: int) -> dict[str, DataStream]:
    """From `(device_id, encoded Delivery)` and encoded config records to each stream, as JSON text."""
    streams = [*STREAMS, TALLY]
    split = (
        deliveries.key_by(itemgetter(0), key_type=Types.STRING())
        .connect(config.broadcast(config_descriptor()))
        .process(Track(ends_at))
        .name("track")
        .uid("track")
        .process(Split(streams))
        .name("split")
    )
    return {stream: split.get_side_output(tag_of(stream)) for stream in streams}
