"""The folder that `up` of release 0.2.0 left. Today's `up` carries on from it, in another place and at any date."""

import json
from pathlib import Path

import pytest

from tests.state import up_story
from tests.state.carrying_on import assert_same_but_for_new_fields
from tests.state.keep_up import started

pytestmark = pytest.mark.cluster

KEPT = Path(__file__).with_name("up-2")
FOLLOWS = json.loads((KEPT / "follows.json").read_text())


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    with started(tmp_path_factory.mktemp("kept-up"), KEPT / "folder.tar.xz") as up:
        return up_story.carry_on(up, json.loads((KEPT / "tokens.json").read_text()))


@pytest.mark.parametrize("what", FOLLOWS)
def test_it_shows_what_the_earlier_release_showed(seen, what):
    assert_same_but_for_new_fields(seen[what], FOLLOWS[what])
