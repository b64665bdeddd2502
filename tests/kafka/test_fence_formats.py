"""What `devices: []` means in a record that names no format."""

import pytest

from job.kafka.config_log import Entry
from job.kafka.logged_config import edits_in, formats_in
from state_schemas.release import FIRST_VERSION, VERSION, Release
from state_schemas.settings import Settings
from steadfence.audit.archived_config import read_entries, write_entries
from steadfence.editing.plan import Schedule
from tests.kafka.circles import circle
from udfs.config.messages import encode_config, fence_message, release_message

OWN = circle("home", devices=[])
OLD_PUSH = {"type": "fence", "id": "home", "features": [OWN], "accuracy_limited": False}
NEW_PUSH = fence_message("home", [OWN])
FIRST_START, FAILED = release_message(Release(VERSION)), release_message(Release(FIRST_VERSION))
UPGRADE, BACK = (release_message(Release(version, 500, 500, "saved")) for version in (VERSION, FIRST_VERSION))


@pytest.mark.parametrize(
    ("messages", "for_nobody"),
    [
        ([OWN, OLD_PUSH, NEW_PUSH], [False, False, True]),
        ([OWN, OLD_PUSH, UPGRADE, OWN, OLD_PUSH], [False, False, True, True]),
        ([UPGRADE, OWN, BACK, OWN, UPGRADE, OWN], [True, False, True]),
        ([OLD_PUSH, OWN, FIRST_START, OWN, OLD_PUSH], [False, True, True, True]),
        ([FIRST_START, FAILED, OWN, FIRST_START], [True]),
        ([OWN, UPGRADE, FIRST_START], [False]),
        ([OWN | {"format": 2}, UPGRADE, circle("home", devices="[]")], [False, True]),
    ],
)
def test_it_means_what_it_did_to_the_release_in_charge_for_every_reader(messages, for_nobody, tmp_path):
    entries = [Entry("config", n, 1000 + n, encode_config(message)) for n, message in enumerate(messages)]
    fences = edits_in(entries)
    assert [fence.is_for_nobody for fence in fences] == for_nobody
    assert [fence for entry in entries for fence in edits_in([entry], formats_in(entries))] == fences
    assert Schedule(entries, 10_000, Settings()).at("home", 10_000) == fences[-1]
    write_entries(iter(entries), tmp_path / "config.jsonl")
    assert edits_in(read_entries(tmp_path / "config.jsonl")) == fences
