import pytest

from job.errors import UserError
from tests.admission.test_messages import TS
from tests.admission.test_trackers import EXAMPLES


@pytest.mark.parametrize("tracker", ["Traccar", "OwnTracks", "Overland", "Amazon Location"])
def test_each_example_holds_the_same_two_fixes(stage, tracker):
    name = f"{tracker.lower().replace(' ', '-')}.jsonl"
    result = stage((EXAMPLES / name).read_bytes(), name)
    assert [(device[-5:], fix.ts, fix.lat, fix.lon, fix.accuracy_m) for device, fix in result.fixes] == [
        ("van-7", TS, 48.1372, 11.5756, 6),
        ("van-7", TS + 10_000, 48.1372, 11.5769, 6),
    ]
    assert f"{tracker} messages" in result.staged.notes[0]


def test_a_file_whose_messages_are_all_refused_says_why(stage):
    with pytest.raises(UserError, match=r"line 2: its OwnTracks _type is .lwt"):
        stage('\n{"_type":"lwt","tst":1711029900}' * 2, "phone.jsonl")


def test_the_user_in_an_owntracks_topic_is_the_person_in_a_file_too(stage):
    line = '{"_type": "location", "topic": "owntracks/ivy/phone", "tst": 1711029900, "lat": 48, "lon": 11}'
    assert [(device, fix.person_id) for device, fix in stage(line, "ivy.jsonl").fixes] == [
        ("ivy/phone", "ivy")
    ]
