import json
import random
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from state_schemas.codec import Decoder, encode
from state_schemas.config import Fence
from state_schemas.settings import Rules
from state_schemas.times import BEGINNING_OF_TIME, from_iso
from tests.geometry.awkward import YARD, box, parse, polygon, star
from udfs.fences.drawing import MAX_VERTICES
from udfs.fences.parse import FenceError, SettingError, group_features, parse_fence, rules_of
from udfs.fences.properties import SETTINGS
from udfs.geometry.shape import Shape

PIN = {"type": "Point", "coordinates": [10, 50, None]}
NOON = "2025-03-01T12:00:00Z"


def yard(**properties):
    return parse(polygon(YARD), **properties)


def feature(geometry=PIN, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def test_settings_from_a_spreadsheet_make_the_same_fence():
    clean = yard(dwell_s=300, policy="billing", pass_through=False, confirm_n=2, devices=["7", "b"])
    typed = yard(
        DEVICES="b, 7",
        Confirm_N="2.0",
        pass_through="FALSE",
        Policy=" Billing",
        dwell_s="300",
        band_m="",
        groups=None,
    )
    assert typed == clean
    assert yard(devices=[7.0, "007"]).fence.devices == {"7", "007"}
    assert clean.fence.metadata == {}


@pytest.mark.parametrize(
    "when", [NOON, "2025-03-01 13:00+01:00", "2025/03/01 12:00:00", 1740830400, "1740830400000"]
)
def test_a_version_starts_at_its_effective_at_and_keeps_its_digest(when):
    fence = yard(effective_at=when).fence
    assert (fence.starts_at, fence.version) == (from_iso(NOON), yard().fence.version)
    assert yard().fence.starts_at == BEGINNING_OF_TIME


def test_the_digest_follows_content_and_not_spelling():
    version = yard(a=1, b={"x": 1, "y": 2}).fence.version
    assert parse(polygon(YARD[::-1]), b={"y": 2, "x": 1}, a=1).fence.version == version
    others = yard(), yard(a=2), yard(dwell_s=1), yard(devices="a"), yard(groups="a"), yard(removed=True)
    assert len({version, *(other.fence.version for other in others)}) == 7


@pytest.mark.parametrize(
    "setting",
    [
        {"policy": "strict"},
        {"dwell_s": -1},
        {"dwell_s": "5 min"},
        {"dwell_s": True},
        {"band_m": "nan"},
        {"confirm_n": 2.5},
        {"confirm_n": 4, "confirm_m": 3},
        {"pass_through": "maybe"},
        {"devices": [{"id": 1}]},
        {"effective_at": "01/03/2025"},
        {"dwell_s": 1, "DWELL_S": 2},
    ],
)
def test_an_invalid_setting_is_named(setting):
    with pytest.raises(SettingError, match=next(iter(setting))):
        parse(PIN, **{"radius_m": 50, **setting})


def test_the_half_of_the_vote_that_a_fence_left_unset_yields():
    assert rules_of({"confirm_n": 7}, Rules()) == Rules(confirm_n=7, confirm_m=7)
    assert rules_of({"confirm_m": 1}, Rules(dwell_s=9)) == Rules(confirm_n=1, confirm_m=1, dwell_s=9)


def test_a_property_one_typo_from_a_setting_is_pointed_out():
    parsed = yard(dwel_s=1, ploicy="x", minStayS=1, cooldown=5, name="a", colour="red", width=3, width_m=3)
    assert dict(parsed.near_misses) == {
        "dwel_s": "dwell_s",
        "ploicy": "policy",
        "minStayS": "min_stay_s",
        "cooldown": "cooldown_s",
    }
    assert parsed.fence.metadata["dwel_s"] == 1


@pytest.mark.parametrize("geometry", [None, PIN])
def test_a_removal_has_no_parts(geometry):
    fence = parse(geometry, removed="true").fence
    assert (fence.parts, fence.boxes) == ([], [])


@pytest.mark.parametrize(
    ("geometry", "hint"),
    [
        (polygon(box(30, -97, 31, -96)), "swapped"),
        (polygon(box(620_000, 3_350_000, 621_000, 3_351_000)), "projected"),
        (polygon([[0, 0], [1, 1], [2, 2], [0, 0]]), "no area"),
        (polygon(*YARD), "nesting"),
        (polygon([[0, 0], [1, float("nan")], [2, 0]]), "finite"),
        (polygon([[lon, 80] for lon in (0, 120, -120) * 2]), "more than once"),
        (polygon([[0, 0]] * (MAX_VERTICES + 1)), "vertices"),
        (polygon([[0, -80], [100, 80]] * 100), "too long"),
        (polygon(random.Random(0).sample(star(16_000), 16_000)), "order of its vertices"),
        (PIN, "radius_m"),
        ({"type": "LineString", "coordinates": YARD}, "width_m"),
        ({"type": "Circle"}, "Circle"),
        (None, "no geometry"),
    ],
)
def test_what_cannot_be_a_fence_says_why(geometry, hint):
    with pytest.raises(FenceError, match=hint) as refusal:
        parse(geometry)
    assert not isinstance(refusal.value, SettingError)


def test_repairs_keep_everything_and_are_reported():
    assert parse(polygon(YARD[:-1]))[:2] == (yard().fence, ["closed a ring that was left open"])
    stray = parse(polygon(YARD, box(11, 0, 12, 1)))
    assert stray.repairs
    assert Shape(stray.fence.parts).depth(0.5, 11.5) > 0 < Shape(stray.fence.parts).depth(0.001, 10.001)


def test_features_group_by_id_and_start():
    features = [
        {**feature(name="ignored"), "id": 5.0},
        feature(ID="a", name="ignored"),
        feature(Name="a", effective_at=NOON),
        feature(name=" a", effective_at="2025-03-01T13:00:00+01:00"),
        feature(),
        feature(name=""),
    ]
    groups = [(fence_id, len(parts)) for fence_id, parts in group_features(features)]
    assert groups == [("5", 1), ("a", 1), ("a", 2), ("#5", 1), ("6", 1)]


def test_parts_have_their_own_sizes_but_must_agree_on_the_rest():
    fence = parse_fence("f", [feature(radius_m=10, dwell_s=60), feature(radius_m=20)]).fence
    assert ([part.reach_m for part in fence.parts], fence.overrides) == ([10, 20], {"dwell_s": 60})
    for other in {"dwell_s": 61}, {"removed": True}:
        with pytest.raises(SettingError, match="disagree"):
            parse_fence("f", [feature(radius_m=10, dwell_s=60), feature(radius_m=10, **other)])


def test_ids_and_metadata_have_limits():
    with pytest.raises(FenceError, match="256"):
        parse_fence("x" * 257, [feature(radius_m=5)])
    with pytest.raises(FenceError, match="bytes"):
        yard(note="x" * 70_000)
    with pytest.raises(FenceError, match="nest"):
        yard(note=json.loads("[" * 200 + "]" * 200))


WORDS = st.sampled_from(["\ud800", "[\ud800", "", "1", "1e999", "true", NOON, 10**400, -(2**63) - 1])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)
LONS = st.sampled_from([-180, 180, 0, 360, 179.9999999, 1e-300]) | st.integers(-200, 400)
PATHS = st.lists(st.tuples(LONS, st.sampled_from([90, 89.9, 89.5, 89])).map(list), max_size=7)
GEOMETRIES = st.fixed_dictionaries(
    {"type": st.sampled_from(["Polygon", "MultiLineString"]), "coordinates": st.lists(PATHS, max_size=3)}
)
KINDS = st.sampled_from(["Point", "MultiPolygon", "LineString", "GeometryCollection"]) | JSON
PROPERTIES = st.dictionaries(st.sampled_from([*SETTINGS, "name", "note", "\ud800"]), JSON, max_size=2)
FEATURES = st.fixed_dictionaries(
    {
        "geometry": st.just(polygon(YARD))
        | st.fixed_dictionaries({"type": KINDS, "coordinates": JSON | PATHS, "geometries": JSON}),
        "properties": PROPERTIES | JSON,
    },
    optional={"id": JSON},
)


@given(st.lists(FEATURES | JSON, max_size=3))
def test_any_json_gives_a_storable_fence_or_a_printable_refusal(features):
    for fence_id, parts in group_features(features):
        try:
            fence = parse_fence(fence_id, parts).fence
        except FenceError as error:
            assert str(error).encode()
        else:
            assert Decoder(Fence)(encode(fence)) == fence
            assert json.loads(msgspec.json.encode(fence.metadata)) == fence.metadata


@settings(max_examples=60)
@given(GEOMETRIES)
def test_any_scribble_round_a_pole_that_parses_can_be_measured(geometry):
    with suppress(FenceError):
        shape = Shape(parse(geometry, width_m=10).fence.parts)
        assert shape.depth(89.7, 5) <= 1.05 * shape.inradius_m + 1
        assert 0 <= shape.room(89.7, 5, 25) <= 1.05 * shape.inradius_m + 1


@pytest.mark.parametrize(
    ("properties", "version"),
    [
        ({}, "7ee9462a25b6"),
        ({"owner": "ann"}, "be52aef9bad2"),
        ({"hours": "24/7", "tz": "UTC", "free_s": 60}, "4747218474f9"),
    ],
)
def test_a_fence_keeps_the_version_that_release_0_2_gave_it(properties, version):
    pin = {"type": "Point", "coordinates": [5, 52]}
    feature = {"type": "Feature", "geometry": pin, "properties": {"radius_m": 50, **properties}}
    assert parse_fence("yard", [feature]).fence.version == version
