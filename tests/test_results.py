import json

import pytest

from job.errors import UserError
from state_schemas.outputs import STREAMS
from steadfence.run.results import collect, prepare


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(line + "\n" for line in lines).encode())
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_earlier_results_are_kept_unless_overwriting_is_asked_for(tmp_path):
    write(tmp_path / "notes.txt", ["mine"])
    prepare(tmp_path, overwrite=False)
    earlier = write(tmp_path / "events.jsonl", ["{}"])
    with pytest.raises(UserError, match=r"already holds results \(events\.jsonl\)"):
        prepare(tmp_path, overwrite=False)
    prepare(tmp_path, overwrite=True)
    assert earlier.read_text() == "{}\n"


@pytest.mark.parametrize("out", ["file", "file/below"])
def test_a_place_that_cannot_hold_results_is_refused(tmp_path, out):
    write(tmp_path / "file", [])
    with pytest.raises(UserError, match="Cannot write results"):
        prepare(tmp_path / out, overwrite=True)


def test_lines_come_out_in_order_and_byte_for_byte(tmp_path):
    lines = [
        '{"device_id":"z"}',
        '{"issued_at":"1"}',
        '{"issued_at":"1","device_id":"a","ts":"9"}',
        '{"issued_at":"1","device_id":"a","seq":9,"ts":"2",  "n": 1.50}',
        '{"issued_at":"1","device_id":"a","seq":10,"ts":"1","x":"é\u2028\\n"}',
        '{"issued_at":"1","person_id":"b"}',
        '{"issued_at":"1","device_id":"c","person_id":"a","x":1}',
        '{"issued_at":"1","device_id":"c","person_id":"a","x":2}',
        '{"issued_at":"2","device_id":"a"}',
    ]
    parts, out = tmp_path / "parts[1]", tmp_path / "o'ut"
    write(parts / "events/hour/part-0", lines[::2][::-1])
    write(parts / "events/part-1", lines[1::2][::-1])
    write(parts / "events/.part-2.inprogress", ["{"])

    assert collect(parts, out, []) == dict.fromkeys(STREAMS, 0) | {"events": 9}
    empty = {f"{stream}.jsonl": b"" for stream in STREAMS}
    assert contents(out) == empty | {"events.jsonl": "".join(line + "\n" for line in lines).encode()}


def test_rejections_read_in_the_order_of_the_input(tmp_path):
    lines = [json.dumps({"origin": origin}) for origin in ("a.csv:9", "a.csv:10", "a.csv:100", "b.csv:2")]
    write(tmp_path / "parts/rejected/part-0", lines[1::2])
    collect(tmp_path / "parts", tmp_path / "out", [write(tmp_path / "staged.jsonl", lines[::2])])
    assert (tmp_path / "out/rejected.jsonl").read_text().splitlines() == lines


def test_a_failure_leaves_earlier_results_whole(tmp_path):
    out = write(tmp_path / "out/events.jsonl", ["earlier"]).parent
    write(out / "report.html", ["page"])
    write(tmp_path / "parts/events/part-0", ["{}"])
    with pytest.raises(UserError, match="vanished"):
        collect(tmp_path / "parts", out, [tmp_path / "vanished.jsonl"])
    assert contents(out) == {"events.jsonl": b"earlier\n", "report.html": b"page\n"}


def test_a_report_goes_only_with_the_results_that_it_shows(tmp_path):
    out = tmp_path / "out"
    page, other = write(out / "report.html", ["page"]), write(out / "visit.html", ["mine"])
    collect(tmp_path / "parts", out, [])
    prepare(out, overwrite=True)
    assert page.exists()
    collect(tmp_path / "parts", out, [])
    assert not page.exists()
    assert other.exists()
