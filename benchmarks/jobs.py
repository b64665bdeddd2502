"""The jobs that the product is measured against. Each reports the time of one device's fixes, as it gets to them."""

import json
import time
from datetime import datetime

from pyflink.common import Types, WatermarkStrategy
from pyflink.common.serialization import SimpleStringSchema
from pyflink.datastream import KeyedProcessFunction
from pyflink.datastream.connectors.kafka import KafkaOffsetsInitializer, KafkaSource
from pyflink.datastream.state import ListStateDescriptor, MapStateDescriptor

WITNESS = '{"device_id":"witness"'


def _messages(env, kafka):
    source = (
        KafkaSource.builder()
        .set_bootstrap_servers(kafka.brokers)
        .set_topics(kafka.topic("fixes"))
        .set_starting_offsets(KafkaOffsetsInitializer.earliest())
        .set_value_only_deserializer(SimpleStringSchema())
        .build()
    )
    return env.from_source(source, WatermarkStrategy.for_monotonous_timestamps(), "fixes")


def do_nothing(env, kafka):
    class Empty(KeyedProcessFunction):
        def process_element(self, value, ctx):
            if value.startswith(WITNESS):
                yield json.dumps([time.time(), ctx.timestamp()])

    keyed = _messages(env, kafka).key_by(lambda text: text[14:27], key_type=Types.STRING())
    return keyed.process(Empty(), Types.STRING())


def textbook(env, kafka, features):
    """Holds each fix for 2 s under a timer, finds its fences in an STRtree, and keeps 3-of-5 votes in MapState."""

    class Geofence(KeyedProcessFunction):
        def open(self, context):
            import shapely

            self.point = shapely.Point
            shapes = [shapely.geometry.shape(feature["geometry"]) for feature in features]
            radii = [feature["properties"].get("radius_m", 0) / 111_000 for feature in features]
            self.tree = shapely.STRtree([s.buffer(r) if r else s for s, r in zip(shapes, radii, strict=True)])
            self.held = context.get_list_state(ListStateDescriptor("held", Types.PICKLED_BYTE_ARRAY()))
            self.pairs = context.get_map_state(
                MapStateDescriptor("pairs", Types.INT(), Types.PICKLED_BYTE_ARRAY())
            )

        def process_element(self, fix, ctx):
            self.held.add(fix)
            ctx.timer_service().register_event_time_timer(fix["ts"] + 2000)

        def on_timer(self, timestamp, ctx):
            held = sorted(self.held.get(), key=lambda fix: fix["ts"])
            self.held.update([fix for fix in held if fix["ts"] + 2000 > timestamp])
            for fix in (fix for fix in held if fix["ts"] + 2000 <= timestamp):
                within = set(self.tree.query(self.point(fix["lon"], fix["lat"]), "within").tolist())
                pairs = dict(self.pairs.items())
                for fence in within | pairs.keys():
                    inside, votes = pairs.get(fence, (False, []))
                    votes = [*votes[-4:], (fence in within) != inside]
                    if sum(votes) >= 3:
                        inside, votes = not inside, []
                        yield json.dumps(fix | {"fence": fence, "inside": inside})
                    if inside or any(votes):
                        self.pairs.put(fence, (inside, votes))
                    else:
                        self.pairs.remove(fence)
                if fix["device_id"] == "witness":
                    yield json.dumps([time.time(), fix["ts"]])

    def parse(text):
        fix = json.loads(text)
        return fix | {"ts": round(datetime.fromisoformat(fix["ts"]).timestamp() * 1000)}

    keyed = _messages(env, kafka).map(parse).key_by(lambda fix: fix["device_id"], key_type=Types.STRING())
    return keyed.process(Geofence(), Types.STRING())
