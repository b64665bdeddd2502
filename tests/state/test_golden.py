"""Stored bytes are a promise: whatever a release wrote, every later one must read.

Never edit a line of a released format's file. Add a record, or a new format with its migration.
"""

from pathlib import Path

import pytest
from msgspec import msgpack

from state_schemas.codec import FORMAT, Decoder, UnknownFormatError, encode
from state_schemas.crossing import Pair
from tests.state.records import CROSSING, RECORDS


def golden(version):
    lines = (Path(__file__).parent / f"format-{version}.txt").read_text().splitlines()
    return {name: bytes.fromhex(digits) for name, digits in map(str.split, lines)}


@pytest.mark.parametrize("name", RECORDS)
def test_stored_bytes_read_back_whole(name):
    kind, record = RECORDS[name]
    assert Decoder(kind)(golden(1)[name]) == record


def cut_to(old, new):
    """Without the fields that records have gained at their ends."""
    if isinstance(old, list) and isinstance(new, list):
        return [cut_to(*pair) for pair in zip(old, new, strict=False)]
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: cut_to(old.get(key), value) for key, value in new.items()}
    return new


@pytest.mark.parametrize("name", RECORDS)
def test_the_encoding_has_not_drifted(name):
    old, new = golden(FORMAT)[name], encode(RECORDS[name][1])
    assert new[:1] + msgpack.encode(cut_to(msgpack.decode(old[1:]), msgpack.decode(new[1:]))) == old


def test_state_from_a_later_release_is_refused_by_name():
    with pytest.raises(UnknownFormatError, match="format 200"):
        Decoder(Pair)(bytes([200]) + encode(Pair())[1:])


def test_a_pairs_votes_are_small():
    assert len(encode(Pair(True, CROSSING.ts, CROSSING.ts, 0xFFFFFFFF, 12.5, True))) <= 64
