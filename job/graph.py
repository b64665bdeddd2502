"""The one graph. Its sources and sinks are arguments.

deliveries ─────────► TRACK ──► positions ──► FUSE ──► PROXIMITY ──► COOLDOWN
claims ──► OWNER ─────┤ ├────── notices ─────────────────────────────┤
config ────┴──────────┘ └────── visits and progress ──► SITE ────────┘
"""

import pickle
from pathlib import Path

from pyflink.common import TypeInformation, Types
from pyflink.datastream import DataStream, OutputTag

from job.jars import track_jar
from job.private_api import java_stream, jvm, keyed_by_first_field
from state_schemas.times import NEVER
from udfs.device.addressed import StageName
from udfs.flink.keyed import OwnerWorker, StageWorker, TrackWorker
from udfs.flink.orders import TARGETS
from udfs.flink.release import Recipe
from udfs.people.cooldown import Cooldown
from udfs.people.fusion import Fusion
from udfs.people.nearness import Nearness
from udfs.people.ordering import Rules
from udfs.sites.site import SiteLogic

JOB_OPTIONS = {
    # State written in one mode does not restore in the other.
    "python.execution-mode": "thread",
    "state.backend.type": "rocksdb",
    # A key has one timer, which moves often.
    "state.backend.rocksdb.timer-service.factory": "HEAP",
    "pipeline.max-parallelism": "720",
}
"""What the job needs wherever it runs."""


def keyed_bytes() -> TypeInformation:
    return Types.ROW([Types.STRING(), Types.PRIMITIVE_ARRAY(Types.BYTE())])


def batched(
    name: str, records: DataStream, recipe: Recipe, cells: str = "", shared: DataStream | None = None
) -> DataStream:
    """An operator that runs the recipe's worker. Its output is tagged text, and `sent_to` gives the rows that it sends.

    With the names of its `cells`, it has state, and its records are rows of `keyed_bytes`.
    """
    records.get_execution_environment().add_jars(track_jar().as_uri())
    given = java_stream(keyed_by_first_field(records) if cells else records)
    made = jvm().steadfence.Batches.on(
        name, given, shared and java_stream(shared), cells, pickle.dumps(recipe)
    )
    return DataStream(made).uid(name)


def sent_to(target: str, *senders: DataStream) -> DataStream:
    tag = jvm().steadfence.Batches.target(TARGETS.index(target))
    first, *others = (DataStream(java_stream(sender).getSideOutput(tag)) for sender in senders)
    return first.union(*others) if others else first


def build(
    decoded: DataStream,
    config: DataStream,
    ends_at: int,
    links: bool = True,
    topic: str = "",
    carried: Path | None = None,
    plain: tuple[DataStream, DataStream] | None = None,
) -> DataStream:
    """From the operators that decode fixes and config to every stream's tagged records.

    `plain` are the deliveries and the claims that needed no decoding.
    """

    def stage(name: StageName, rules: Rules, *senders: DataStream) -> DataStream:
        return batched(
            name, sent_to(name, *senders), Recipe(StageWorker, name, rules, ends_at, carried), "inbox"
        )

    # A run on files knows its claims beforehand, and they come with its config.
    claims = sent_to("owner", config, decoded) if ends_at == NEVER else sent_to("owner", config)
    claims = claims.union(plain[1]) if plain else claims
    own = batched(
        "owner", claims, Recipe(OwnerWorker, ends_at, carried), "owner", sent_to("all-owners", config)
    )
    deliveries = sent_to("track", decoded, own)
    tracked = batched(
        "track",
        deliveries.union(plain[0]) if plain else deliveries,
        Recipe(TrackWorker, ends_at, topic, carried),
        "arrivals,device",
        sent_to("all-devices", config),
    )
    sites = stage("site", SiteLogic, tracked)
    near = (
        [stage("proximity", Nearness, stage("fuse", Fusion, tracked, config), tracked, sites, config)]
        if links
        else []
    )
    return tracked.union(sites, *near, stage("cooldown", Cooldown, tracked, sites, *near, config), config)


def split(tagged: DataStream, streams: list[str]) -> DataStream:
    """The events, as JSON text. Each of the streams is a side output of that, under its own name."""
    return DataStream(java_stream(tagged).process(jvm().steadfence.Streams(",".join(streams))).name("split"))


def side_outputs(tagged: DataStream, streams: list[str]) -> dict[str, DataStream]:
    whole = split(tagged, streams)
    return {stream: whole.get_side_output(OutputTag(stream, Types.STRING())) for stream in streams}
