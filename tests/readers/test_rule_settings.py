"""The rules' limits, in fences, in the roster and in the config topic."""

import pytest

from state_schemas.release import Release
from steadfence.readers.roster import read_roster
from tests.story import circle
from udfs.config.messages import decode_config, encode_config, fence_message, listing_message
from udfs.fences.errors import SettingError
from udfs.fences.formats import Formats
from udfs.fences.parse import parse_fence


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("speed_limit_kmh", "30 mph", "a speed in km/h"),
        ("speed_limit_kmh", 0, "from 1 to 2000"),
        ("max_inside", 2.5, "a whole number"),
        ("max_inside", -1, "0 or more"),
        ("warn_s", "10 min", "a number of seconds"),
    ],
)
def test_a_fences_limit_that_cannot_be_read_is_refused_with_the_remedy(name, value, remedy):
    with pytest.raises(SettingError, match=f"{name} cannot be .*{remedy}"):
        parse_fence("depot", [circle(**{name: value})])


def test_so_is_a_row_of_the_roster(tmp_path):
    (tmp_path / "vans.csv").write_text("device_id,Max Stop S,silent_s\na,1800,\nb,half an hour,\nc,,0\n")
    found = read_roster(tmp_path / "vans.csv")
    assert [(one.device_id, one.max_stop_s, one.silent_s, one.metadata) for one in found.listings] == [
        ("a", 1800, None, {})
    ]
    assert [one.origin[-2:] for one in found.refused] == [":3", ":4"]
    assert "max_stop_s cannot be 'half an hour'. Give a number of seconds" in found.refused[0].detail
    [logged] = decode_config(encode_config(listing_message(found.listings[0])), 0, "")
    assert logged.max_stop_s == 1800


def test_what_an_earlier_release_logged_as_metadata_stays_so():
    feature = circle(max_inside="a few", warn_s=60)
    formats = Formats([(0, Release("0.2.0")), (5, Release("0.3.0", 1))])
    for message in (fence_message("depot", [feature]) | {"format": 2}, feature):
        payload = encode_config(message)
        [fence] = decode_config(payload, 0, "", formats.of(3, payload))
        assert (fence.terms.warn_s, fence.metadata) == (None, {"max_inside": "a few", "warn_s": 60})
    [fence] = decode_config(payload := encode_config(circle(warn_s=60)), 0, "", formats.of(6, payload))
    assert fence.terms.warn_s == 60
    [row] = decode_config(b'{"type": "device", "device_id": "a", "metadata": {"silent_s": 5}}', 0, "")
    assert (row.silent_s, row.metadata) == (None, {"silent_s": 5})
