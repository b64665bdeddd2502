"""Fixes that are framed for a schema registry, through the Kafka client's own reader. test_chaos.py has them live."""

import json
import pickle
import random

import pytest

from job.errors import UserError
from job.kafka.properties import python_properties
from job.kafka.registry import RegistryFailure, translator
from job.live_settings import KafkaSettings
from job.settings import read_settings
from state_schemas.outputs import Rejected
from tests.production.registry import Registry, framed
from tests.story import START
from udfs.admission.messages import decode_message

FIX = framed(1, "van", START, 52.0, 5.0)
PLAIN = json.dumps({"device_id": "van", "ts": START, "lat": 52.0, "lon": 5.0, "accuracy_m": 8}).encode()


@pytest.fixture
def registry():
    with Registry() as running:
        yield running


def reader(tmp_path, text):
    (tmp_path / "own.toml").write_text(text)
    as_json = pickle.loads(pickle.dumps(translator(read_settings(tmp_path / "own.toml").kafka)))
    return lambda payload: decode_message(as_json(payload), START, "here")


def test_avro_under_other_names_is_the_same_fix_as_json_which_still_passes(registry, tmp_path):
    read = reader(tmp_path, registry.settings())
    assert read(FIX) == read(PLAIN) == decode_message(PLAIN, START, "here")
    assert not isinstance(read(FIX)[0], Rejected)


def test_json_that_is_framed_is_read_too(registry, tmp_path):
    registry.schemas[3] = {"schemaType": "JSON", "schema": "{}"}
    unmapped = registry.settings().partition("[kafka.registry.fields]")[0]
    assert reader(tmp_path, unmapped)(b"\0\0\0\0\3" + PLAIN) == decode_message(PLAIN, START, "here")


@pytest.mark.parametrize(
    ("payload", "words"),
    [
        (b"\0\0\0\0\3\0\x0a\x03van", "is Protobuf, which is not read"),
        (b"\0\0\0\0\x09abc", "has no schema 9"),
        (FIX[:-9], "does not fit its schema 1"),
    ],
)
def test_a_bad_record_is_rejected_with_its_cause(registry, tmp_path, payload, words):
    registry.schemas[3] = {"schemaType": "PROTOBUF", "schema": 'syntax = "proto3";'}
    [rejected] = reader(tmp_path, registry.settings())(payload)
    assert (rejected.reason, words in rejected.detail) == ("unreadable", True)


def test_no_bytes_after_a_known_schemas_id_raise(registry, tmp_path):
    read, rng = reader(tmp_path, registry.settings()), random.Random(0)
    for _ in range(500):
        changed = bytearray(FIX)
        changed[rng.randrange(5, len(FIX))] = rng.randrange(256)
        assert len(read(bytes(changed))) == len(read(FIX[:5] + rng.randbytes(rng.randrange(40)))) == 1


def test_a_registry_that_is_down_or_refuses_the_login_rejects_nothing(registry, tmp_path):
    read, refused = (
        reader(tmp_path, registry.settings()),
        reader(tmp_path, registry.settings().replace("s3cret", "old")),
    )
    with pytest.raises(RegistryFailure, match="HTTP 401"):
        refused(FIX)
    registry.is_down = True
    with pytest.raises(RegistryFailure, match="HTTP 503"):
        read(FIX)
    registry.is_down = False
    assert read(FIX) == read(PLAIN)
    registry.server_close()
    with pytest.raises(RegistryFailure, match="ConnectError"):
        read(framed(2, "van", START, 52.0, 5.0))


def test_with_no_registry_the_rejection_says_what_to_set(tmp_path):
    assert "[kafka.registry]" in reader(tmp_path, "")(FIX)[0].detail


def test_a_map_the_wrong_way_round_and_msks_iam_login_are_refused_by_name(registry, tmp_path):
    with pytest.raises(UserError, match="'north', which is no column"):
        reader(tmp_path, registry.settings() + 'north = "lat"\n')
    with pytest.raises(UserError, match="MSK Serverless"):
        python_properties(KafkaSettings(properties={"sasl.mechanism": "AWS_MSK_IAM"}))
