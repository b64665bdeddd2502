"""A busy savepoint and a results folder of release 0.2.0. Today's code makes of each what that release did.

`households` tells the story. The job is given only the later fixes, and the removal of two fences.
"""

from pathlib import Path

import pytest

from tests.state import households
from tests.state.carrying_on import COMPARED, assert_same_but_for_new_fields, reader, restore, resume

SAVEPOINT, RESULTS = Path(__file__).with_name("busy-2"), Path(__file__).with_name("results-2")


@pytest.fixture(scope="module")
def restored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("restored")
    return reader(restore(SAVEPOINT, households.trips(), folder, households.removals))


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    return reader(resume(RESULTS, tmp_path_factory.mktemp("resumed")))


@pytest.mark.flink
@pytest.mark.parametrize("stream", COMPARED)
def test_the_savepoint_carries_on(restored, stream):
    assert_same_but_for_new_fields(restored(stream), reader(SAVEPOINT / "follows")(stream))


@pytest.mark.flink
@pytest.mark.parametrize("stream", COMPARED)
def test_the_results_are_resumed(resumed, stream):
    assert_same_but_for_new_fields(resumed(stream), reader(RESULTS / "follows")(stream))


@pytest.mark.parametrize(
    "records",
    [
        [],
        [{"id": 1, "evidence": {"votes": 3}}] * 2,
        [{"id": 2, "evidence": {"votes": 3}}],
        [{"id": 1, "evidence": {"votes": 4}}],
        [{"id": 1, "evidence": {}}],
    ],
)
def test_the_comparison_passes_over_a_new_field_and_nothing_else(records):
    kept = [{"id": 1, "evidence": {"votes": 3}}]
    assert_same_but_for_new_fields([{"id": 1, "new": 1, "evidence": {"votes": 3, "new": 1}}], kept)
    with pytest.raises(AssertionError):
        assert_same_but_for_new_fields(records, kept)
