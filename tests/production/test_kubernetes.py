"""What can be checked of examples/kubernetes without a cluster."""

import os
import re
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from job.cluster.home import WHEEL
from job.flink_conf import FLINK_CONF, PACKAGES
from job.settings import read_settings
from tests.deploy.test_docker import DOCKERFILE

TEXT = (PACKAGES / "examples/kubernetes/steadfence.yaml").read_text()
OBJECTS = {one["kind"]: one for one in YAML(typ="safe").load_all(TEXT)}
SPEC = OBJECTS["FlinkDeployment"]["spec"]


def closed(schema):
    """Kubernetes drops a field that the schema does not name, so a misspelt one must count as a fault."""
    if isinstance(schema, dict):
        schema = {key: closed(value) for key, value in schema.items()}
        if schema.get("type") == "object" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
    return schema


@pytest.mark.skipif(
    "FLINK_OPERATOR_CRD" not in os.environ, reason="docs/guides/kubernetes.md says how to run it"
)
def test_the_operators_own_schema_takes_it_and_its_pod_templates():
    [version] = YAML(typ="safe").load(Path(os.environ["FLINK_OPERATOR_CRD"]))["spec"]["versions"]
    schema = closed(version["schema"]["openAPIV3Schema"]["properties"]["spec"])
    assert OBJECTS["FlinkDeployment"]["apiVersion"].endswith(version["name"])
    jsonschema.validate(SPEC, schema)
    jsonschema.validate(OBJECTS["StatefulSet"]["spec"]["template"], schema["properties"]["podTemplate"])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(SPEC | {"job": {"upgradMode": "savepoint"}}, schema)


def test_it_has_every_option_of_the_images_config_that_the_operator_does_not_set():
    of_the_operator = r"bind|\.host$|\.address$|^(rest|jobmanager\.rpc)\.port|process\.size"
    for key, value in YAML(typ="safe").load(FLINK_CONF / "config.yaml").items():
        if not re.search(of_the_operator, key):
            assert SPEC["flinkConfiguration"][key].lower() == str(value).lower(), key


def test_what_it_names_is_in_the_image():
    assert (WHEEL / SPEC["job"]["jarURI"].removeprefix("local:///opt/flink/")).is_file()
    assert SPEC["flinkConfiguration"]["python.executable"].removesuffix("/python") in DOCKERFILE
    assert all(
        word in DOCKERFILE for word in ("/docker-entrypoint.sh", "FLINK_HOME=/opt/flink", "--s3", "USER 9999")
    )


def test_its_settings_are_valid_and_each_secret_is_a_reference(tmp_path, monkeypatch):
    (tmp_path / "own.toml").write_text(text := OBJECTS["ConfigMap"]["data"]["settings.toml"])
    [container] = SPEC["podTemplate"]["spec"]["containers"]
    referred = {one["name"] for one in container["env"] if "secretKeyRef" in one.get("valueFrom", {})}
    assert set(re.findall(r"\$\{(\w+)\}", text)) == {"KAFKA_USERNAME", "KAFKA_PASSWORD"} < referred
    for name in referred:
        monkeypatch.setenv(name, "secret")
    settings = read_settings(tmp_path / "own.toml")
    assert settings.kafka.properties["sasl.password"] == "secret"
    assert settings.flink.url == f"http://{OBJECTS['FlinkDeployment']['metadata']['name']}-rest:8081"
    assert "Secret" not in OBJECTS
