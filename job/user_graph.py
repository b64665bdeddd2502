"""The graph between two streams of someone else's job."""

from pyflink.common import Types
from pyflink.datastream import DataStream

from job import graph
from job.errors import UserError
from job.jars import track_jar
from job.private_api import java_stream, jvm
from state_schemas.outputs import STREAMS
from state_schemas.release import VERSION, Release
from state_schemas.times import NEVER
from udfs.fences.formats import Formats
from udfs.flink.decoding import DecodeFixes, ValidateConfig
from udfs.flink.release import Recipe


def geofence(
    fixes: DataStream, config: DataStream, *, event_time: bool = False, config_quiet_s: float = 5
) -> DataStream:
    """Gives the events, as JSON text. Each other stream is a side output: `OutputTag("alerts", Types.STRING())`.

    `fixes` holds messages as the fixes topic takes them, and `config` holds config records, both as JSON text.

    A fix counts as received when it gets here, by the machine's clock. With `event_time`, it goes by the timestamps
    and watermarks of `fixes`, so that old fixes can be judged, and a restored job gives the same events again.

    At the job's first start, nothing is judged until `config` has ended, or has been quiet for `config_quiet_s`. What
    came by then holds from the beginning. A later record holds from when it comes.
    """
    for name, stream in (("fixes", fixes), ("config", config)):
        if stream.get_type() != Types.STRING():
            raise UserError(
                f"{name} is a stream of {stream.get_type()}. Give JSON text, with Types.STRING()."
            )
    env = fixes.get_execution_environment()
    env.add_jars(track_jar().as_uri())
    java, parallelism = jvm().steadfence, env.get_parallelism()
    stamped = java.Stamps.on(java_stream(fixes), event_time)
    timed = java.Edits.on(java_stream(config), stamped, round(config_quiet_s * 1000))
    decoded = graph.batched("decode", DataStream(stamped), Recipe(DecodeFixes, "fixes", bytes))
    env.set_parallelism(1)
    recipe = Recipe(ValidateConfig, "config", Formats([(-1, Release(VERSION))]))
    edits = graph.batched("config", DataStream(timed), recipe)
    env.set_parallelism(parallelism)
    return graph.split(graph.build(decoded, edits, NEVER, topic="fixes"), list(STREAMS))
