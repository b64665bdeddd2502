"""What a client that is generated from /openapi.json gets."""

import re

import pytest

from steadfence.gateway.app import routed_app
from steadfence.gateway.description import described
from udfs.admission.rules import COLUMNS
from udfs.fences.properties import LOGGED_RULE_TYPES, RULE_TYPES, SETTINGS

DESCRIPTION = described(routed_app())
SCHEMAS = DESCRIPTION["components"]["schemas"]
OPERATIONS = [operation for methods in DESCRIPTION["paths"].values() for operation in methods.values()]


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(inner)


def test_no_body_has_a_default_for_a_client_to_send():
    assert "far_m" in SCHEMAS["LinkBody"]["properties"]
    bodies = [SCHEMAS, [operation.get("requestBody") for operation in OPERATIONS]]
    assert [one for one in objects_in(bodies) if "default" in one] == []


def test_each_operation_has_a_short_name_of_its_own():
    names = [operation["operationId"] for operation in OPERATIONS]
    assert len(set(names)) == len(names)
    assert [name for name in names if not re.fullmatch(r"[a-z]+(_[a-z]+){0,2}", name)] == []


def test_each_reference_leads_to_a_schema():
    referred = {one["$ref"] for one in objects_in(DESCRIPTION) if "$ref" in one}
    assert referred == {f"#/components/schemas/{name}" for name in SCHEMAS}


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("Fix", COLUMNS - {"received_at"}),
        ("FenceProperties", {"name", *SETTINGS} - (LOGGED_RULE_TYPES.keys() - RULE_TYPES.keys())),
    ],
)
def test_it_has_every_field_that_the_job_reads(name, fields):
    assert SCHEMAS[name]["properties"].keys() == fields


def test_every_object_has_a_name_so_that_a_generator_makes_up_none():
    assert [one for one in objects_in(OPERATIONS) if one.get("type") == "object"] == []
