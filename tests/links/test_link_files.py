import json

import pytest

from job.errors import UserError
from state_schemas.config import LEAD_MS, Link
from state_schemas.record import replace
from steadfence.readers.links import read_links
from udfs.admission.values import Refusal
from udfs.config.links import parse_link
from udfs.config.messages import decode_config, encode_config, link_message

PAIR = {"a": "bo", "b": "ann"}


@pytest.fixture
def read(tmp_path):
    def saved(content, name="links.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_links(tmp_path / name)

    return saved


@pytest.mark.parametrize(
    ("given", "link"),
    [
        ({}, Link("ann", "bo", 5000, 6000, 3600, 60)),
        ({"near_m": 100}, Link("ann", "bo", 100, 120)),
        ({"far_m": "1200", "near_m": ""}, Link("ann", "bo", 1000, 1200)),
        ({"near_m": 70, "far_m": 70, "cooldown_s": 0, "moved_s": "0"}, Link("ann", "bo", 70, 70, 0, 0)),
        ({"near_m": 39_000_000}, Link("ann", "bo", 39_000_000, 40_000_000)),
        ({"removed": "Yes"}, Link("ann", "bo", removed=True)),
    ],
)
def test_what_is_left_out_is_filled_in_and_then_spelled_out_in_the_message(given, link):
    assert parse_link(PAIR | given) == link
    message = link_message(link)
    assert list(message) == ["type", "a", "b", "near_m", "far_m", "cooldown_s", "moved_s", "removed"]
    assert decode_config(encode_config(message), 7, "") == [replace(link, starts_at=7 + LEAD_MS)]


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"b": " bo"}, "links 'bo' to themselves"),
        ({"b": ""}, "b is missing"),
        ({"a": "\ud800"}, "half of a character"),
        ({"a": "x" * 300}, "limit is 256"),
        ({"near_m": 600, "far_m": 500}, "far_m (500), is below the entry distance, near_m (600)"),
        ({"far_m": 0}, "never be near"),
        ({"near_m": "nan"}, "near_m is nan"),
        ({"near_m": "5,000"}, "thousands"),
        ({"near_m": True}, "not a number"),
        ({"cooldown_s": -1}, "cooldown_s is -1"),
        ({"moved_s": 1e300}, "moved_s is 1e+300"),
        ({"removed": "maybe"}, "neither true nor false"),
    ],
)
def test_a_bad_link_is_refused_with_the_reason(given, why):
    with pytest.raises(Refusal) as caught:
        parse_link(PAIR | given)
    [rejected] = decode_config(encode_config({"type": "link"} | PAIR | given), 0, "")
    assert rejected.reason == caught.value.reason == "bad_link"
    assert why in rejected.detail


def test_a_message_with_a_misspelled_field_is_rejected():
    [rejected] = decode_config(encode_config({"type": "link", "near": 5} | PAIR), 0, "")
    assert "a link has no 'near'" in rejected.detail


@pytest.mark.parametrize(
    "content",
    [
        "a,b,near_m,far_m\n007,1e3,100.5,200\nNA,Zoë,,\n",
        "a,b,near_m,far_m\n007,1e3,100.5,200\nNA,Zoë",
        "\ufeffA list of friends\r\n\r\nB;A;Enter M;EXIT_M;note\r\n007;1e3;100,5;200;x\r\n;;;;\r\nNA;Zoë;;;\r\n",
        '"a"\t"b"\t"near_m"\t"far_m"\n"007"\t"1e3"\t100.5\t200\n\n" NA "\t"Zoë"\t\t\n',
        '{"a": "007", "b": "1e3", "enter_m": 100.5, "Exit_m": 200}\n\n{"a": "Zoë", "b": "NA", "note": [1]}\n',
    ],
)
def test_a_file_gives_the_same_links_however_it_was_saved(read, content):
    found = read(content)
    assert (found.links, found.refused) == ([Link("007", "1e3", 100.5, 200), Link("NA", "Zoë")], [])


@pytest.mark.parametrize("separator", ",;\t|")
def test_two_columns_are_enough(read, separator):
    assert read("a,b\nbo,ann\n".replace(",", separator)).links == [Link("ann", "bo")]
    assert read("a,b\n".replace(",", separator)).links == []


def test_the_same_link_twice_or_reversed_is_one_and_the_last_row_wins(read):
    assert read("a,b,near_m\nann,bo,100\nann,bo,200\nbo,ann,500\n").links == [Link("ann", "bo", 500, 600)]


def test_a_bad_row_is_kept_whole_with_its_place_and_costs_no_other(read):
    found = read(b'a;b;near_m\nann;ann;\nann;bo;5.000\nZo\xeb;bo;\n"cy;bo;\nx;y;1;2\nlone\ncy;di;\n')
    assert found.links == [Link("cy", "di")]
    assert [(row.reason, row.origin, row.record) for row in found.refused] == [
        ("bad_link", f"links.csv:{line}", record)
        for line, record in enumerate(
            ["ann;ann;", "ann;bo;5.000", "Zo\\xeb;bo;", '"cy;bo;', "x;y;1;2", "lone"], 2
        )
    ]


def test_a_bad_json_line_costs_no_other(read):
    lines = ['{"a": 1, "b": 2}', "{", '{"a":' * 5000, json.dumps(PAIR | {"near_km": 1})]
    lines.append(json.dumps(PAIR | {"near_m": 1, "enter_m": 2}))
    found = read("\n".join(lines), "links.jsonl")
    assert found.links == [Link("1", "2")]
    assert [row.record for row in found.refused] == lines[1:]


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("", "is empty.*a row a link"),
        ("ann,bo\ncy,di\n", "has no column a, b"),
        ("a,b,near_m,enter_m\n", "two columns for near_m"),
        ("a,b,Near (km)\nann,bo,1\n", "would be ignored"),
        ('[{"a": "ann", "b": "bo"}', "one object a line"),
    ],
)
def test_a_file_that_cannot_be_understood_says_why(read, content, why):
    with pytest.raises(UserError, match=why):
        read(content)


@pytest.mark.parametrize(
    ("rows", "told"),
    [
        ("bo,ann,yes", "bo"),
        ("bo,ann,no", None),
        ("bo,ann,yes\nann,bo,yes\nbo,ann,yes", None),
        ("bo,ann\nann,bo,yes", "ann"),
    ],
)
def test_one_way_rows_in_both_directions_make_a_two_way_link(read, rows, told):
    assert [link.told for link in read(f"a,b,One way\n{rows}").links] == [told]
