"""One small job: a stage whose logic fails, and beside it the fault of pemja that udfs/flink/keys.py works round."""

import json
from operator import itemgetter

import pytest
from msgspec.structs import replace
from pyflink.common import Types

from job.embedded import embedded_flink
from state_schemas.codec import encode
from tests.flink.faulty_stage import FailsForBob
from tests.people.test_held_back import notice
from tests.story import HOUR, ms
from udfs.flink.stage import Stage

pytestmark = [pytest.mark.flink, pytest.mark.filterwarnings("ignore::DeprecationWarning")]


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    folder, text = tmp_path_factory.mktemp("stage"), Types.STRING()
    notices = [(name, encode([replace(notice(0, "enter"), subject=name)])) for name in ("ann", "bob", "cy")]
    with embedded_flink(folder, 1, folder / "flink.log") as env:
        keyed = env.from_collection(notices).key_by(itemgetter(0), key_type=text)
        marked = env.from_collection(["\ufeffvan"], text).map(lambda read: f"read\n{read!a}\n", text)
        told = keyed.process(Stage(FailsForBob, ms(HOUR)), text).union(marked).execute_and_collect(limit=10)
    return sorted(tagged.split("\n") for tagged in told)


def test_a_fault_for_one_key_is_rejected_and_the_others_go_on(lines):
    assert [key for stream, _, key in lines if stream == "alerts"] == ["ann", "cy"]
    [rejected] = [json.loads(record) for stream, record, _ in lines if stream == "rejected"]
    assert (rejected["reason"], json.loads(rejected["record"])["key"]) == ("internal_error", "bob")


def test_pemja_still_drops_a_byte_order_mark(lines):
    """Once it does not, `current_name` can go. The escape in `key_for` stays, since state is stored under it."""
    assert ["read", "'van'", ""] in lines
