"""Whom a fence is for."""

import json

import pytest

from state_schemas.codec import Decoder, encode
from state_schemas.config import Config
from state_schemas.fixes import Fix
from state_schemas.outputs import Rejected
from steadfence.readers.fences import read_fences
from tests.kafka.circles import circle
from udfs.config.messages import decode_config, encode_config, fence_message
from udfs.fences.catalog import Catalog
from udfs.fences.parse import parse_fence

FLEET = {"van": "dry", "bus": "STRASSE", "car": None}


def fence(**properties):
    return parse_fence("home", [circle("home", **properties)]).fence


def whom(record):
    version = Catalog([Decoder(Config)(encode(record))]).at(record.id, 10**6)
    return [
        device
        for device, group in FLEET.items()
        if version.applies_to(device, Fix(0, 0, 0, group=group), None, None)
    ]


@pytest.mark.parametrize(
    ("properties", "devices"),
    [
        ({"groups": "Dry"}, ["van"]),
        ({"groups": ["Straße"]}, ["bus"]),
        ({"devices": "Van"}, []),
        ({"devices": []}, []),
        ({"Groups": [], "devices": None}, []),
        ({"devices": " [] "}, []),
        ({"devices": [], "groups": ["dry"]}, ["van"]),
        ({"devices": "", "groups": None}, list(FLEET)),
    ],
)
def test_a_fence_is_for_the_same_devices_in_a_file_and_once_pushed(properties, devices):
    message = fence_message("home", [circle("home", **properties)])
    [pushed] = decode_config(encode_config(message), 0, "")
    assert whom(fence(**properties)) == whom(pushed) == devices
    assert pushed.version == fence(**properties).version


def test_nobody_is_another_version_than_everyone_and_other_versions_are_as_they_were():
    assert fence(devices=[]).version != fence().version == "5e594f27d214"
    assert fence(devices="van", groups="Dry").version == "ee168366ef0b"


def test_a_record_of_the_first_release_keeps_its_meaning():
    def logged(devices):
        message = {"type": "fence", "id": "home", "features": [circle("home", devices=devices)]}
        [record] = decode_config(encode_config(message | {"accuracy_limited": False}), 0, "", 1)
        return record

    assert (whom(logged([])), logged([]).version) == (list(FLEET), fence().version)
    assert isinstance(logged("[]"), Rejected)


def test_an_empty_cell_is_not_set(tmp_path):
    (tmp_path / "f.csv").write_text("id,lat,lon,radius_m,devices,person_id\na,50,10,99,,\nb,50,10,99,[],\n")
    found = read_fences(tmp_path / "f.csv")
    assert [whom(parsed.fence) for parsed in found.fences] == [list(FLEET), []]


@pytest.mark.parametrize(
    "key", ["person_id", "device_id", "device", "group", "user", "User ID", "deviceIds", "persons", "devcies"]
)
@pytest.mark.parametrize("value", ["ivy", []])
def test_a_fence_that_looks_meant_for_someone_is_not_loaded_for_everyone(tmp_path, key, value):
    features = [
        circle("home"),
        circle("home", 300, **{key: value}),
        circle("own", devices="van", **{key: value}),
        circle("gone", removed=True, **{key: value}),
        circle("depot", customer="Acme", user_count=3),
    ]
    (tmp_path / "f.json").write_text(json.dumps(features))
    found = read_fences(tmp_path / "f.json")
    assert [parsed.fence.id for parsed in found.fences] == ["own", "gone", "depot"]
    assert f"It has {key!r}, which is no setting" in found.refused[0].detail
