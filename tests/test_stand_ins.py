"""In files that have no people, a link or a private place may name a device."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from state_schemas.config import Link, Listing
from steadfence.editing.consent import unlinked_recipients
from steadfence.editing.fleet import roster_with_stand_ins
from tests.story import circle, config_of


@pytest.mark.parametrize(
    ("carried", "rows", "standing_in"),
    [
        ({"a": None, "b": None, "c": None}, [], ["a", "b"]),
        ({"a": None, "b": None, "phone": "a"}, [], ["b"]),
        ({"a": None, "b": "someone"}, [], ["a"]),
        ({"a": None, "b": None}, [Listing("tag", person_id="b")], ["a"]),
    ],
)
def test_a_device_stands_in_only_where_no_person_has_its_id(tmp_path, carried, rows, standing_in):
    columns = {"device_id": [*carried], "person_id": [*carried.values()], "group": [None] * len(carried)}
    schema = pa.schema([(name, pa.string()) for name in columns])
    pq.write_table(pa.table(columns, schema), path := tmp_path / "fixes.parquet")
    roster = roster_with_stand_ins([Link("a", "b"), *rows], [path])
    assert [row.device_id for row in roster if row.stands_in] == standing_in


def test_a_place_that_would_tell_nobody_for_want_of_a_link_is_remarked_on():
    places = config_of([circle(owner="kid", notify=["kid", "mum", "dad", "gran"])])
    links = [Link("kid", "mum"), Link("dad", "kid", told="kid")]
    assert [remark.split()[3] for _, remark in unlinked_recipients([*places, *links])] == [
        "'dad',",
        "'gran',",
    ]
