"""Which MQTT topics name their sender, and which are a fleet's."""

import pytest

from job.live_settings import MqttSettings
from steadfence.gateway.mqtt import sender_on


@pytest.mark.parametrize(
    ("settings", "topic", "names"),
    [
        ({}, "owntracks/ann/phone", ("ann/phone", "ann")),
        ({}, "owntracks/ann/phone ", ("ann/phone", "ann")),
        ({"topic": "owntracks/#"}, "owntracks/ann/phone/event", ("ann/phone", "ann")),
        ({"topic": "site/#"}, "site/owntracks/ann/event", ("ann/event", "ann")),
        ({"topic": "owntracks/ann/phone"}, "owntracks/ann/phone", ("ann/phone", "ann")),
        ({"topic": "owntracks/#"}, "owntracks/eve/ann/phone", ("eve/ann", "eve")),
        ({"topic": "owntracks/north/+/+/#"}, "owntracks/north/ann/phone/event", ("ann/phone", "ann")),
        ({"topic": "owntracks/+"}, "owntracks/phone", ("owntracks/phone", None)),
        ({"topic": "+"}, "van-7", ("van-7", None)),
        ({"topic": "positions"}, "positions", None),
        ({"topic": "$share/gateways/positions"}, "positions", None),
        ({"fleet_topic": "traccar/+"}, "traccar/north", None),
        ({"fleet_topic": "traccar/+"}, "owntracks/ann/phone", ("ann/phone", "ann")),
    ],
)
def test_only_a_fleets_topic_is_believed(settings, topic, names):
    sender = sender_on(topic, MqttSettings(**settings))
    assert (sender and (sender.device_id, sender.person_id)) == names
