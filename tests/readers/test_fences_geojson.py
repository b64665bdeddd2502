import json

import pytest

from job.errors import UserError
from steadfence.readers.fences import read_fences
from tests.geometry.awkward import YARD, polygon
from udfs.fences.parse import parse_fence

ZONE = {"type": "Feature", "properties": {"name": "Dépôt"}, "geometry": polygon(YARD)}
PIN = {**ZONE, "geometry": {"type": "Point", "coordinates": [10, 0]}}


def collection(*features):
    return {"type": "FeatureCollection", "features": features}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "zones.geojson"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("document", "name"),
    [(collection(ZONE), "Dépôt"), (ZONE, "Dépôt"), (polygon(YARD), "zones.geojson:b0fe68791474")],
)
def test_each_form_of_geojson_reads_and_can_be_parsed_again(path, document, name, encoding):
    path.write_text(json.dumps(document, ensure_ascii=False), encoding=encoding)
    found = read_fences(path)
    assert [parsed.fence.id for parsed in found.fences] == [name]
    assert found.fences == [parse_fence(parts[0]["id"], parts) for parts in found.features]


def test_a_pin_named_after_its_zone_is_refused_whole_and_the_zone_loads(path):
    path.write_text(json.dumps(collection(ZONE, PIN, None)))
    found = read_fences(path)
    assert found.fences == [parse_fence("Dépôt", [ZONE])]
    assert [json.loads(refusal.record) for refusal in found.refused] == [PIN, None]
    assert found.refused[0].origin == f"{path}:feature 2"
    assert "radius_m" in found.refused[0].detail


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "Cannot read"),
        ("", "not valid JSON"),
        ('{\n"type": }', "line 2"),
        ("[" * 100_000, "nested more than"),
        ('{"a": 1}', "not GeoJSON"),
        (json.dumps(collection()), "no usable fence"),
        (json.dumps(collection(PIN, PIN)), "(?s)no usable fence.*feature 2.*radius_m"),
        (
            json.dumps(collection(ZONE, {**ZONE, "properties": {"dwell_s": "soon"}})),
            "feature 2.*dwell_s.*Give",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_used_says_where_and_why(path, text, message):
    if text is not None:
        path.write_text(text)
    with pytest.raises(UserError, match=message) as error:
        read_fences(path)
    assert str(path) in str(error.value)
