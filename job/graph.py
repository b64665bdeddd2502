"""The one graph. Its sources and sinks are arguments.

deliveries ─────────► TRACK ──► positions ──► FUSE ──► PROXIMITY ──► COOLDOWN
claims ──► OWNER ─────┤ └────── notices ─────────────────────────────┘
config ────┴──────────┘
"""

import pickle
from operator import itemgetter
from pathlib import Path

from pyflink.common import Types
from pyflink.datastream import DataStream

from job.jars import track_jar
from job.private_api import java_stream, jvm, keyed_by_first_field
from udfs.device.addressed import StageName
from udfs.flink.owner import OwnerFunction, forgets_state, forgets_tag, sent_to_owner
from udfs.flink.split import TAGGED, Split, stage_tag, tag_of
from udfs.flink.stage import Stage
from udfs.flink.track import Tracking
from udfs.flink.wrapping import keyed_bytes
from udfs.people.cooldown import Cooldown
from udfs.people.fusion import Fusion
from udfs.people.nearness import Nearness
from udfs.people.ordering import Logic

JOB_OPTIONS = {
    # State written in one mode does not restore in the other.
    "python.execution-mode": "thread",
    "state.backend.type": "rocksdb",
    # A key has one timer, which moves often.
    "state.backend.rocksdb.timer-service.factory": "HEAP",
    "pipeline.max-parallelism": "720",
}
"""What the job needs wherever it runs."""


def build(
    deliveries: DataStream,
    claims: DataStream,
    config: DataStream,
    ends_at: int,
    links: bool = True,
    topic: str = "",
    carried: Path | None = None,
) -> DataStream:
    """From rows of `keyed_bytes` and a `ConfigInput`'s output to every stream's tagged records."""

    def stage(name: StageName, logic: type[Logic], *senders: DataStream) -> DataStream:
        first, *others = (sender.get_side_output(stage_tag(name)) for sender in senders)
        keyed = (first.union(*others) if others else first).key_by(itemgetter(0), key_type=Types.STRING())
        return keyed.process(Stage(logic, ends_at, carried), Types.STRING()).name(name).uid(name)

    owners = keyed_by_first_field(claims.union(sent_to_owner(config)))
    forgets = config.get_side_output(forgets_tag()).broadcast(forgets_state())
    own = (
        owners.connect(forgets)
        .process(OwnerFunction(ends_at, carried), keyed_bytes())
        .name("owner")
        .uid("owner")
    )
    deliveries.get_execution_environment().add_jars(track_jar().as_uri())
    keyed, python = (
        keyed_by_first_field(deliveries.union(own)),
        pickle.dumps(Tracking(ends_at, topic, carried)),
    )
    tracked = DataStream(jvm().steadfence.Track.connect(java_stream(keyed), java_stream(config), python)).uid(
        "track"
    )
    wakes = [config] if carried else []  # It also wakes the keys that an earlier run left.
    near = (
        [stage("proximity", Nearness, stage("fuse", Fusion, tracked, config), tracked, *wakes)]
        if links
        else []
    )
    alerts = stage("cooldown", Cooldown, tracked, *near, config)
    return tracked.union(*near, alerts, config.get_side_output(tag_of(TAGGED)))


def side_outputs(tagged: DataStream, streams: list[str]) -> dict[str, DataStream]:
    """Each stream's records, as JSON text."""
    split = tagged.process(Split(streams)).name("split")
    return {stream: split.get_side_output(tag_of(stream)) for stream in streams}
