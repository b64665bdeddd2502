"""Whatever a narrow token sends, the job takes it as that sender's or not at all."""

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from state_schemas.fixes import Delivery
from steadfence.gateway.senders import Sender
from tests.admission.test_trackers import AMAZON, COORDS, OVERLAND, OWNTRACKS, TRACCAR, TS
from udfs.admission.messages import decode_message

PLAIN = {"device_id": "other", "ts": TS, "lat": 48.0, "lon": 11.0}
SHAPES = [PLAIN, TRACCAR, OWNTRACKS, OVERLAND, AMAZON, {"location": {"timestamp": TS, "coords": COORDS}}, {}]
CLAIMS = st.dictionaries(
    st.sampled_from(["device_id", "Device ID", "imei", "person_id", "personId", "group", "GROUP", "topic"]),
    st.sampled_from(["other", "owntracks/other/x", "", None, 7, ["other"]]),
    max_size=3,
)
RECORDS = st.recursive(
    st.builds(dict.__or__, st.sampled_from(SHAPES), CLAIMS),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["locations", "Updates"]), st.lists(inner, max_size=2))
    ),
    max_leaves=3,
)


def senders_of(record, sender):
    bound = sender.bound(record, lambda device_id: True)
    deliveries = (
        one for one in decode_message(msgspec.json.encode([bound]), TS, "") if isinstance(one, Delivery)
    )
    return {(one.device_id, fix.person_id, fix.group) for one in deliveries for fix in one.fixes}


@given(RECORDS, st.sampled_from([None, "ann"]))
def test_no_shape_of_record_gets_past_its_sender(record, person_id):
    assert senders_of(record, Sender("phone", person_id, overrules=True)) <= {("phone", person_id, None)}
    assert {one[1:] for one in senders_of(record, Sender(None, "ann", overrules=True))} <= {("ann", None)}


def test_every_trackers_fix_survives_being_bound():
    sender = Sender("phone", "ann", overrules=True)
    assert [senders_of(shape, sender) for shape in SHAPES[:-1]] == [{("phone", "ann", None)}] * 6
