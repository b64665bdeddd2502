import pytest

from steadfence.editing.fleet import NamesHeard
from steadfence.editing.remarks import remarks_on
from tests.kafka.circles import circle
from udfs.fences.parse import parse_fence

FLEET = NamesHeard({"van", "phone"}, {"ivy"}, {"dry"})


@pytest.mark.parametrize(
    ("properties", "fleet", "said"),
    [
        ({"groups": []}, None, "applies to no device: its list of groups is empty"),
        ({"groups": "cold"}, FLEET, "applies to no device: no fix has the group 'cold'"),
        ({"groups": "dry"}, FLEET._replace(groups=set()), "applies to no device: no fix has a group"),
        ({"devices": "ivy"}, FLEET, "applies to no device: devices names a person, not a device: 'ivy'"),
        ({"devices": "vna"}, FLEET, "applies to no device: no fix is from the device 'vna'"),
        ({"devices": "ivy, van"}, FLEET, "misses someone: devices names a person, not a device: 'ivy'"),
        ({"devices": "bus", "groups": "DRY"}, FLEET, ""),
        ({"devices": "bus"}, None, ""),
        ({"people": []}, None, "applies to no device: its list of people is empty"),
        ({"people": "eve"}, FLEET, "applies to no device: no fix has the person 'eve'"),
        ({"people": "van, ivy"}, FLEET, "misses someone: people names a device, not a person: 'van'"),
        ({"people": "ivy", "groups": "cold"}, FLEET, ""),
        ({"owner": "ivy"}, FLEET, ""),
        (
            {"owner": "Acme Ltd"},
            FLEET,
            "applies to no device: its owner is no person or device that was seen. "
            "If it is for everyone, rename the property owner",
        ),
        ({"devices": [], "removed": True}, FLEET, ""),
    ],
)
def test_a_fence_that_cannot_fire_says_why(properties, fleet, said):
    assert "".join(remarks_on(parse_fence("f", [circle("f", **properties)]).fence, fleet)) == said


@pytest.mark.parametrize(
    ("centres", "said"),
    [
        ([(10, 50), (10.001, 50), (10, 51.26)], "has parts 140 km apart"),
        ([(0, 0), (180, 0)], "has parts 20,0"),
        ([(10, 50), (10.02, 50)], None),
        ([(179.999, 10), (-179.999, 10)], None),
        ([(10 + n / 100, 50) for n in range(200)], None),
    ],
)
def test_parts_are_far_apart_only_across_a_wide_gap(centres, said):
    parts = [circle("f") | {"geometry": {"type": "Point", "coordinates": centre}} for centre in centres]
    remarks = list(remarks_on(parse_fence("f", parts).fence))
    assert [remark.startswith(said) for remark in remarks] == ([True] if said else [])
