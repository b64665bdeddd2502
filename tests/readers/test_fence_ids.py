import json

import pytest

from job.errors import UserError
from steadfence.readers.fences import read_fence_files
from tests.kafka.circles import circle


@pytest.fixture
def read(tmp_path):
    def fences_in(files):
        for name, features in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(json.dumps(features))
        return [parsed.fence for parsed in read_fence_files([tmp_path / name for name in files]).fences]

    return fences_in


def test_fences_with_no_id_never_share_one_even_in_files_of_one_name(read):
    files = {
        "a/f.json": [circle(None, 100), circle(None, 100, devices="van")],
        "b/f.json": [circle(None, 200)],
        "b/g.json": [circle(None, 200, dwell_s=60)],
    }
    ids = [fence.id for fence in read(files)]
    assert len(set(ids)) == 4
    assert ids == [fence.id for name, features in files.items() for fence in read({name: features})]


def test_a_made_up_id_outlasts_a_change_of_settings_of_order_and_of_folder(read):
    small, large = read({"a/f.json": [circle(None, 100), circle(None, 200)]})
    edited = read({"b/f.json": [circle(None, 200.0, devices=[]), circle(None, "100", dwell_s=5)]})
    assert [fence.id for fence in edited] == [large.id, small.id]


def test_files_may_repeat_a_fence_or_hold_its_versions_but_may_not_disagree(read):
    first, later = circle("depot"), circle("depot", 300, effective_at="2030-01-01")
    assert len(read({"a.json": [first], "b.json": [first, later]})) == 2
    with pytest.raises(UserError, match=r"a\.json and .*b\.json both have a fence 'depot'"):
        read({"a.json": [first], "b.json": [circle("depot", 300)]})
