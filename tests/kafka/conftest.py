import json
import sys
from uuid import uuid4

import pytest

from job.live_settings import KafkaSettings
from steadfence.cli import main


@pytest.fixture
def kafka(broker):
    return KafkaSettings(brokers=broker.address, prefix=f"t{uuid4().hex[:8]}", partitions=2)


@pytest.fixture
def cli(kafka, tmp_path, monkeypatch, capfd):
    """Runs a command, with any features in `f.geojson`. Gives its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STEADFENCE_SETTINGS", "s.toml")

    def run(*words, features=(), above="", below="", brokers=kafka.brokers):
        table = f'[kafka]\nbrokers = "{brokers}"\nprefix = "{kafka.prefix}"'
        (tmp_path / "s.toml").write_text(f"{above}\n{table}\n{below}")
        (tmp_path / "f.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        monkeypatch.setattr(sys, "argv", ["steadfence", *words])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capfd.readouterr())

    return run
