import json
import random
from contextlib import suppress

import pytest

from job.errors import UserError
from state_schemas.fixes import Fix
from steadfence.readers import lines
from steadfence.readers.staging import stage_fixes
from udfs.admission.rules import admit
from udfs.admission.values import Refusal, Spelling

TS = 1_711_029_900_000
HEADER = "device_id,ts,lat,lon,accuracy_m\n"
ROW = "007,2024-03-21T14:05:00Z,48.125,-11.5,4.5\n"
CLEAN = HEADER + ROW
OBJECT = '{"device_id":"007","ts":"2024-03-21T14:05:00Z","lat":48.125,"lon":-11.5,"accuracy_m":4.5}\n'


def quoted(text):
    return "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (CLEAN, 2),
        (CLEAN.rstrip(), 2),
        (CLEAN.replace(",", "\t"), 2),
        (CLEAN.replace(",", "|"), 2),
        (CLEAN.replace(",", ";").replace(".", ","), 2),
        (quoted(CLEAN), 2),
        (quoted(CLEAN).replace(".", ","), 2),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), 2),
        (CLEAN.replace("\n", "\r"), 2),
        (HEADER.upper().replace("_", " ") + ROW, 2),
        (CLEAN.replace(",", " , "), 2),
        (CLEAN.replace("\n", ",,\n"), 2),
        (HEADER + ROW.replace("\n", ",\n"), 2),
        (HEADER + "\n,,,,\n  \n" + ROW + "\n\n", 5),
        ("Fleet report; March, lat and lon\n\n" + CLEAN, 4),
        ("sep=;\n" + CLEAN.replace(",", ";"), 3),
        (CLEAN.replace("4.5", "4.5 m"), 2),
        (OBJECT, 1),
        (OBJECT.replace("48.125", '" 48,125"').replace("2024-03-21T14:05:00Z", "21.03.2024 14:05"), 1),
        ("\ufeff\r\n" + OBJECT.upper(), 1),
        (json.dumps(json.loads(OBJECT), indent=2), 1),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(stage, text, line):
    result = stage(text)
    assert result.fixes == [("007", Fix(TS, 48.125, -11.5, 4.5, received_at=TS, origin=f"fixes.csv:{line}"))]
    assert result.staged.rows == 1


@pytest.mark.parametrize(
    "spelled",
    [
        "1711029900",
        "2024/3/21 14:05",
        "21.03.2024 14:05:00",
        "3/21/2024 2:05:00 PM",
        "21-Mar-2024 14:05",
        "March 21, 2024 at 2:05 pm",
        "Thu, 21 Mar 2024 15:05:00 +0100",
        "2024-03-21 14:05:00 UTC",
        "20240321T140500Z",
    ],
)
def test_spellings_of_one_moment(stage, spelled):
    [(_, fix)] = stage(f'{HEADER}a,"{spelled}",1,2,\n').fixes
    assert fix.ts == TS


def dated(*times):
    return HEADER + "".join(f"a,{time},1,2,\n" for time in times)


def test_one_date_anywhere_in_the_file_settles_the_order_of_day_and_month(stage, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_CHARS", 8)
    result = stage(dated("01/03/2024 14:05", "21/03/2024 14:05"))
    assert [fix.ts for _, fix in result.fixes] == [TS - 20 * 86_400_000, TS]
    assert "dates are day first; times with no zone are taken as UTC" in result.staged.notes[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (dated("01/03/2024 14:05"), "'01/03/2024 14:05' on line 2 may be day first or month first"),
        (dated("21/03/2024 14:05", "03/21/2024 14:05"), "on line 3 has the month first"),
        (CLEAN.replace("lon", "x"), "fixes.csv:1 has no column lon"),
        (CLEAN.replace("accuracy_m", "LAT"), "two columns for lat"),
        (ROW, "has no header"),
        (OBJECT.replace("lon", "x"), "has no key lon"),
        (json.dumps(json.loads(OBJECT), indent=2)[:-1], "not valid JSON"),
        (CLEAN.encode("utf-16")[:-1], "is not whole text"),
        ("\n", "is empty"),
    ],
)
def test_a_file_that_cannot_be_read_safely_is_refused_with_the_cause(stage, text, said):
    with pytest.raises(UserError, match=said):
        stage(text)


@pytest.mark.parametrize("lat", ["(48.125)", "48.125-", "48.125 W", "#DIV/0!", "４８．１２５", "48 m"])
def test_a_number_in_a_spelling_that_is_not_known_is_named(stage, lat):
    [rejected] = stage(CLEAN.replace("48.125", lat)).rejected
    assert rejected.detail == f"lat is {lat!r}, which is not a number"


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"absent\.csv: No such file"):
        stage_fixes([tmp_path / "absent.csv"], tmp_path, TS)


@pytest.mark.parametrize("block_chars", [1, 90, 1 << 20])
def test_each_bad_row_is_rejected_whole_at_its_true_line_and_the_rest_are_read(
    stage, monkeypatch, block_chars
):
    monkeypatch.setattr(lines, "BLOCK_CHARS", block_chars)
    rows = [
        b"device_id,ts,lat,lon,note",
        b'a,1711029900,1,2,"two\nlines"',
        b"",
        b"b,1711029900,1",
        b"c,1711029900,1,2,x,y",
        b"d,1711029900,1,2,caf\xe9",
        b'e,1711029900,1,2,"never closed',
        b"f,1711029900,1,2,",
        b'g,1711029900,1,2,a 5"',
        b'h,1711029900,"north",1,"x\ny"',
        b"i,2025-01-01T00:05:00.001Z,1,2,",
        b"j,2025-01-01T00:05:00Z,1,2,",
    ]
    result = stage(b"\n".join(rows), name="f")
    assert [(device, fix.origin) for device, fix in result.fixes] == [
        ("a", "f:2"),
        ("f", "f:9"),
        ("g", "f:10"),
        ("j", "f:14"),
    ]
    assert [(r.origin, r.device_id, r.reason, r.record) for r in result.rejected] == [
        ("f:5", "b", "unreadable", "b,1711029900,1"),
        ("f:6", "c", "unreadable", "c,1711029900,1,2,x,y"),
        ("f:7", "d", "unreadable", "d,1711029900,1,2,caf\\xe9"),
        ("f:8", None, "unreadable", 'e,1711029900,1,2,"never closed'),
        ("f:11", "h", "unreadable", 'h,1711029900,"north",1,"x\ny"'),
        ("f:13", "i", "future", "i,2025-01-01T00:05:00.001Z,1,2,"),
    ]
    assert (result.staged.rows, result.staged.usable) == (10, 4)


def test_bad_json_lines_are_rejected_and_a_line_may_hold_a_batch(stage):
    result = stage(f"{{oops\n\n[{OBJECT.strip()},3,{OBJECT.strip()}]\n", name="f.jsonl")
    assert [fix.origin for _, fix in result.fixes] == ["f.jsonl:3"] * 2
    assert [(r.origin, r.record) for r in result.rejected] == [("f.jsonl:1", "{oops"), ("f.jsonl:3", "3")]


def test_files_of_one_name_are_told_apart_by_their_folders(stage):
    result = stage({"mon/day.csv": CLEAN, "tue/day.csv": CLEAN, "tue/night.jsonl": OBJECT})
    assert [fix.origin for _, fix in result.fixes] == ["mon/day.csv:2", "tue/day.csv:2", "night.jsonl:1"]


def test_a_header_alone_stages_nothing(stage):
    result = stage(HEADER)
    assert (result.lines, result.staged.rows, result.staged.devices) == ([], 0, 0)


NUMBERS = [0, -0.0, 1.5, 48, -1, 90, -90.5, 180, 181, 360, 361, 1e300, None]
TEXTS = ["", " 2 ", "nan", "inf", "x", "1,500", "1,5", "1_0", "N/A", "0x10", "+3", "nan(1)"]
TIMES = [TS, TS + 1, TS // 1000, 0, None]


@pytest.mark.parametrize("name", ["f.csv", "f.jsonl"])
@pytest.mark.parametrize("numbers", [NUMBERS, NUMBERS + TEXTS, ["1.5", "2", "1,500", "", "nan(1)"]])
def test_files_admit_exactly_what_the_rules_for_one_record_do(stage, name, numbers):
    pick = random.Random(1).choice
    choices = dict.fromkeys(("lat", "lon"), numbers + numbers[:3] * 12)
    choices |= dict.fromkeys(("accuracy_m", "speed_mps", "heading_deg"), numbers)
    choices |= dict.fromkeys(("device_id", "group", "person_id"), ("a", " 007", "é") * 4 + ("", "x" * 257))
    choices |= {"ts": TIMES + [TS] * 9, "received_at": TIMES, "valid": [True, True, None, None, False]}
    records = [{key: pick(values) for key, values in choices.items()} for _ in range(3000)]
    if name == "f.csv":
        records = [{key: "" if v is None else str(v) for key, v in record.items()} for record in records]
        text = "\n".join(["|".join(choices), *("|".join(record.values()) for record in records)])
    else:
        text = "\n".join(["", *map(json.dumps, records)])

    expected = {}
    for line, record in enumerate(records, 2):
        try:
            expected[f"{name}:{line}"] = admit(record, None, f"{name}:{line}", Spelling())
        except Refusal as refusal:
            expected[f"{name}:{line}"] = refusal.reason
    result = stage(text, name)
    found = {fix.origin: (device, fix) for device, fix in result.fixes}
    assert found | {r.origin: r.reason for r in result.rejected} == expected
    assert 50 < len(found) < 2500


@pytest.mark.parametrize("clean", [quoted(HEADER + ROW * 9), HEADER + ROW * 9, OBJECT * 9], ids=len)
def test_a_damaged_file_gives_a_result_or_a_message(stage, clean):
    rng = random.Random(2)
    read = 0
    for _ in range(8):
        damaged = bytearray(clean.encode())
        for _ in range(6):
            damaged[rng.randrange(len(damaged))] = rng.choice(b'"\0\n\r,;\xff {[9')
        with suppress(UserError):
            result = stage(bytes(damaged))
            assert result.staged.rows == len(result.fixes) + len(result.rejected)
            read += 1
    assert read


@pytest.mark.parametrize(
    "spelled",
    ["{}", "{}Z", "{}.9996Z", "{}.000001-03:30", "{}+24:00", "1711029900", "1711029900123", "0711029900123"],
)
@pytest.mark.parametrize("moment", ["2024-02-29T23:59:59", "2023-02-29 00:00:00", "2024-01-01T10:00:60"])
def test_a_column_of_times_in_one_spelling_reads_as_each_alone(stage, spelled, moment):
    text = spelled.format(moment)
    expected = []
    with suppress(Refusal):
        expected.append(Spelling().time("ts", text))
    assert [fix.ts for _, fix in stage(dated(text)).fixes] == expected
