from pathlib import Path

import pytest

from job.kafka.clients import Record, write
from job.kafka.config_log import ConfigLog
from job.kafka.topics import partitions_of
from state_schemas.config import Link, Valve
from udfs.config.messages import link_message, valve_message

pytestmark = pytest.mark.cluster


@pytest.fixture
def push(cli):
    def pushed(rows, *flags):
        Path("links.csv").write_text(f"a,b,near_m,removed\n{rows}")
        return cli("links", "push", "links.csv", *flags)

    return pushed


def test_a_push_writes_only_what_differs(cli, push, kafka):
    assert "add        ann and bo: near_m 5000, far_m 6000" in push("bo,ann\nann,cy\nbo,cy")[1]
    assert "Nothing to write" in push("ann,bo\nx,y,,true")[1]
    _, text = push("ann,bo,100\ncy,ann,,true\nbo,cy")
    assert "change     ann and bo: near_m 100, far_m 120" in text
    assert "remove     ann and cy\n2 to edit, 1 unchanged" in text
    assert len(list(ConfigLog(kafka).read())) == 5
    assert cli("links", "list")[1].endswith("2 in force\n")
    listed = "bo and cy: near_m 5000, far_m 6000, cooldown_s 3600, moved_s 60\n1 in force\n"
    assert cli("links", "list", " cy") == (0, listed)


def test_neither_a_dry_run_nor_a_file_with_a_bad_row_writes(push, kafka):
    assert push("ann,bo", "--dry-run")[0] == 0
    code, text = push("ann,bo\ncy,cy")
    assert (code, partitions_of(kafka, "config")) == (1, [])
    assert "links.csv:3: it links 'cy' to themselves" in text
    assert "1 to edit" in push("ann,bo\ncy,cy", "--skip-refused")[1]


def test_a_link_is_removed_in_either_order_and_a_mistyped_one_is_an_error(cli, kafka):
    ConfigLog(kafka).append([link_message(Link("ann", "bo"))])
    assert "are not linked" in cli("links", "remove", "ann", "bob")[1]
    assert "themselves" in cli("links", "remove", "ann", "ann")[1]
    assert cli("links", "remove", "bo", "ann", "--dry-run")[0] == 0
    assert cli("links", "remove", "bo", "ann")[0] == 0
    assert cli("links", "list") == (0, "0 in force\n")


def test_forgetting_a_person_removes_their_links_and_no_others(cli, kafka):
    log = ConfigLog(kafka)
    log.append([link_message(Link(*pair)) for pair in (("ann", "bo"), ("ann", "cy"), ("bo", "cy"))])
    for wrong in [], ["van", "--person", "bo"], ["--person", " "]:
        assert cli("forget", *wrong)[0] == 1
    assert "Links removed: 2" in cli("forget", "--person", " bo ")[1]
    assert cli("links", "list")[1].startswith("ann and cy: ")
    assert cli("links", "list")[1].endswith("\n1 in force\n")


def test_a_reader_skips_other_types_by_key_but_never_a_record_with_a_foreign_key(kafka):
    log = ConfigLog(kafka)
    log.append([link_message(Link("ann", "bo")), valve_message(Valve(1))])
    write(kafka, [Record(kafka.topic("config"), 0, "my-own", b'{"type": "valve", "step_s": 2}')])
    assert [edit.step_s for edit in log.read("valve")] == [1, 2]
    assert [type(edit) for edit in log.read("link")] == [Link, Valve]
