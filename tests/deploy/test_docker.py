"""What can be checked of the Docker files without an engine."""

import os
import re
import shutil
import subprocess
from urllib.parse import urlsplit
from zipfile import ZipFile

import pytest
from ruamel.yaml import YAML

from job.cluster.home import WHEEL
from job.flink_conf import FLINK_CONF, PACKAGES
from job.settings import load_settings
from steadfence.up.flink import SMALL_AND_QUICK

load = YAML(typ="safe").load
COMPOSE = load(PACKAGES / "docker-compose.yml")
SERVICES = COMPOSE["services"]
DOCKERFILE = (FLINK_CONF / "Dockerfile").read_text()
IMAGE_OPTIONS = load(FLINK_CONF / "config.yaml") | dict(re.findall(r"-D (\S+)=(\S+)", DOCKERFILE))
TASK_MANAGERS = [name for name, service in SERVICES.items() if "taskmanager.sh" in service.get("command", "")]


def test_compose_accepts_the_file():
    for client in (["docker", "compose"], ["docker-compose"]):
        if (
            shutil.which(client[0])
            and not subprocess.run([*client, "version"], capture_output=True).returncode
        ):
            subprocess.run([*client, "config", "--quiet"], cwd=PACKAGES, check=True)
            return
    assert not os.environ.get("CI"), ".ci/run installs Docker Compose"
    pytest.skip("Docker Compose is not installed")


def test_ports_are_published_on_loopback_alone():
    published = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert published
    assert all(port.startswith("127.0.0.1:") for port in published)
    assert not any("network_mode" in service for service in SERVICES.values())


def test_the_gateway_has_no_token_but_the_users_and_keeps_its_view():
    gateway = SERVICES["gateway"]
    assert gateway["environment"] == SERVICES["watch"]["environment"] | {
        "STEADFENCE_TOKEN": "${STEADFENCE_TOKEN:-}"
    }
    view = gateway["command"].partition("--data ")[2]
    assert gateway["volumes"] == [f"view:{view}"]
    assert str(load_settings(PACKAGES / "examples/live/docker.toml").history_folder) == view
    assert all(f"view:{view}" in SERVICES[name]["volumes"] for name in ("watch", "jobmanager"))
    # A new volume takes the owner of the image's folder.
    assert re.search(f"install -d -o flink .* {view}$", DOCKERFILE, re.MULTILINE)


def test_the_files_that_the_services_name_reach_them():
    kept = re.findall(r"^!(.+)", (PACKAGES / ".dockerignore").read_text(), re.MULTILINE)
    assert all((PACKAGES / path).exists() for path in kept)
    text = (PACKAGES / "docker-compose.yml").read_text()
    named = re.findall(r"(?:examples|flink-conf)/[\w./]+", text)
    assert len(named) >= 6
    for path in named:
        assert (PACKAGES / path).is_file()
        assert path.startswith(tuple(kept))


def test_everything_that_touches_state_shares_its_volumes():
    (home,) = re.findall(r"flink-home (\S+)", DOCKERFILE)
    for name in ["jobmanager", "job", *TASK_MANAGERS]:
        assert SERVICES[name]["volumes"][:2] == [
            f"{kind}:{home}/{kind}" for kind in ("checkpoints", "savepoints")
        ]


def test_the_settings_point_at_the_services():
    settings = load_settings(PACKAGES / "examples/live/docker.toml")
    advertised = SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert f"://{settings.kafka.brokers}" in advertised
    assert f"://{load_settings(None).kafka.brokers}" in advertised
    url = urlsplit(settings.flink.url)
    assert (url.hostname, url.port) == (IMAGE_OPTIONS["jobmanager.rpc.address"], IMAGE_OPTIONS["rest.port"])
    assert url.hostname in SERVICES
    assert settings.flink.parallelism == len(TASK_MANAGERS)
    assert all(SERVICES[name]["command"].endswith(f"taskmanager.host={name}") for name in TASK_MANAGERS)


def test_prometheus_scrapes_every_flink_process():
    (scrape,) = load(FLINK_CONF / "prometheus.yml")["scrape_configs"]
    port = IMAGE_OPTIONS["metrics.reporter.prometheus.port"]
    assert scrape["static_configs"] == [
        {"targets": [f"{name}:{port}" for name in ["jobmanager", *TASK_MANAGERS]]}
    ]
    with ZipFile(next(WHEEL.glob("plugins/metrics-prometheus/*.jar"))) as plugin:
        factories = plugin.read("META-INF/services/org.apache.flink.metrics.reporter.MetricReporterFactory")
    assert IMAGE_OPTIONS["metrics.reporter.prometheus.factory.class"] in factories.decode().splitlines()


def test_the_broker_is_the_version_that_the_tests_run():
    version = SERVICES["kafka"]["image"].partition(":")[2]
    assert f"<version>{version}</version>" in (FLINK_CONF / "broker/pom.xml").read_text()


def test_flink_knows_every_option():
    # It would pass over a misspelt one in silence.
    with ZipFile(next(WHEEL.glob("lib/flink-dist-*.jar"))) as jar:
        declared = b"".join(jar.read(name) for name in jar.namelist() if name.endswith("Options.class"))
    keys = [key for key in IMAGE_OPTIONS | SMALL_AND_QUICK if not key.startswith("metrics.reporter.")]
    # A class file holds each string after its length.
    unknown = [key for key in keys if len(key).to_bytes(2) + key.encode() not in declared]
    assert unknown == []
