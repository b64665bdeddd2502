"""Java's own MessagePack, against the library's."""

import random

import pytest
from msgspec import msgpack

from job.jars import track_jar
from job.jvm import prepare_jvm
from job.private_api import jvm, load_jars
from tests.odd_ids import ODD_IDS

pytestmark = pytest.mark.flink

LENGTHS = (0, 1, 15, 16, 31, 32, 255, 256, 65_535, 65_536, 200_000)
NUMBERS = [n for bits in (0, 5, 7, 8, 15, 16, 31, 32, 62, 63) for n in (2**bits - 1, -(2**bits))]
NUMBERS += [n for bits in (5, 7, 8, 15, 16, 31, 32, 62) for n in (2**bits, -(2**bits) - 1)]


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    prepare_jvm(tmp_path_factory.mktemp("jvm"))
    load_jars([track_jar()])
    return jvm().steadfence


def rows_of(rng, count):
    """Every width that MessagePack has for a number, a text and bytes."""
    texts = [*ODD_IDS, *(letter * length for letter in "aé🚚" for length in LENGTHS[:-1])]
    numbers = NUMBERS + [rng.randrange(-(2**63), 2**63) >> rng.randrange(64) for _ in range(20)]
    return [
        [rng.choice(texts), rng.choice(numbers), rng.randbytes(rng.choice(LENGTHS))] for _ in range(count)
    ]


def test_the_library_reads_what_java_packs_batch_after_batch(java):
    rng, packer = random.Random(1), java.Packer()
    for count in (0, 1, 150, 0, 17):
        for text, number, raw in (rows := rows_of(rng, count)):
            packer.row(3).text(text).number(number).bytes(raw)
        assert msgpack.decode(packer.take()) == rows


def test_java_reads_what_the_library_packs(java):
    rows = [*rows_of(random.Random(2), 150), *(["", number, None] for number in NUMBERS)]
    unpacker = java.Unpacker(msgpack.encode(rows))
    assert unpacker.list() == len(rows)
    for row in rows:
        assert [unpacker.list(), unpacker.text(), unpacker.number(), unpacker.bytes()] == [3, *row]
    assert [java.Unpacker(msgpack.encode([0] * length)).list() for length in LENGTHS] == [*LENGTHS]
