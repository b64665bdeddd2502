"""Stored bytes are a promise: whatever a release wrote, every later one must read.

Never edit a line of a released format's file. For a format that is not yet released, write the two files anew with

STEADFENCE_UNCOMPILED=1 python -m tests.state.pin
"""

from pathlib import Path

import pytest

from state_schemas.codec import FORMAT, Decoder, UnknownFormatError, encode
from state_schemas.crossing import Pair
from tests.state.pin import layout
from tests.state.records import CROSSING, CURRENT, RECORDS, SECOND


def golden(version):
    lines = (Path(__file__).parent / f"format-{version}.txt").read_text().splitlines()
    return {name: bytes.fromhex(digits) for name, digits in map(str.split, lines)}


@pytest.mark.parametrize("name", RECORDS)
def test_format_1_reads_back_whole(name):
    kind, record = RECORDS[name]
    assert Decoder(kind)(golden(1)[name]) == record


@pytest.mark.parametrize("name", SECOND)
def test_format_2_reads_back_whole(name):
    kind, record = SECOND[name]
    assert Decoder(kind)(golden(2)[name]) == record


@pytest.mark.parametrize("name", CURRENT)
def test_the_encoding_has_not_drifted(name):
    kind, record = CURRENT[name]
    assert encode(record) == golden(FORMAT)[name]
    assert Decoder(kind)(golden(FORMAT)[name]) == record


@pytest.mark.uncompiled
def test_no_stored_field_is_swapped_renamed_or_dropped():
    assert layout() == (Path(__file__).parent / f"fields-{FORMAT}.txt").read_text()


def test_state_from_a_later_release_is_refused_by_name():
    with pytest.raises(UnknownFormatError, match="format 200"):
        Decoder(Pair)(bytes([200]) + encode(Pair())[1:])


def test_a_pairs_votes_are_small():
    assert len(encode(Pair(True, CROSSING.ts, CROSSING.ts, 0xFFFFFFFF, 12.5, True))) <= 64
