"""A day on call, with the scripts that docker-compose.yml runs, on a real broker and cluster."""

import json
import re
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest

from job.cluster.rest import Cluster
from job.flink_conf import FLINK_CONF, PACKAGES
from job.kafka.clients import Record, write
from job.settings import load_settings
from tests.cluster.flink_cluster import FlinkCluster

pytestmark = pytest.mark.cluster


@pytest.fixture
def gateway():
    """Keeps what Flink pushes. The scrape reporter names metrics alike, but listens on every interface."""

    class Keep(BaseHTTPRequestHandler):
        def do_PUT(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.lines.update(body.decode().splitlines())
            self.send_response(202)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Keep) as server:
        server.lines = set()
        Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def eventually(check):
    deadline = time.monotonic() + 120
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return found


def listening_addresses(processes):
    sockets = subprocess.check_output(["ss", "-Hltnp"], text=True).splitlines()
    ours = [line for line in sockets if any(f"pid={process.pid}," in line for process in processes)]
    return {line.split()[3].rpartition(":")[0] for line in ours}


def test_a_day_on_call(broker, gateway, tmp_path):
    reporter = {
        "factory.class": "org.apache.flink.metrics.prometheus.PrometheusPushGatewayReporterFactory",
        "hostUrl": f"http://127.0.0.1:{gateway.server_port}",
        "interval": "2 s",
    }
    options = {f"metrics.reporter.prometheus.{key}": value for key, value in reporter.items()}
    with FlinkCluster(tmp_path / "flink", options) as flink:
        settings = tmp_path / "live.toml"
        settings.write_text(
            f'[kafka]\nbrokers = "{broker.address}"\nprefix = "on-call"\n'
            f'[flink]\nurl = "{flink.url}"\nparallelism = 2\ncheckpoint_s = 1\n'
        )

        def run(*command, code=0):
            done = subprocess.run([*command, "--settings", settings], capture_output=True, text=True)
            assert code in (None, done.returncode), done.stdout + done.stderr
            return done

        def steadfence(*arguments, code=0):
            return run(Path(sys.executable).with_name("steadfence"), *arguments, code=code)

        def example(name, *arguments):
            return run(sys.executable, PACKAGES / "examples/live" / name, *arguments).stdout

        def up():
            return example("start_job.py", flink.checkpoints, flink.savepoints)

        def status():
            done = steadfence("status", "--json", code=None)
            report = json.loads(done.stdout)
            assert done.returncode == (not report["healthy"])
            return report

        assert "no job" in steadfence("status", code=1).stdout
        assert "No job named on-call" in steadfence("stop", code=1).stderr

        up()
        assert "running already" in up()
        assert listening_addresses([flink.job_manager, *flink.task_managers]) <= {
            "127.0.0.1",
            "[::ffff:127.0.0.1]",
        }
        example("feed_fleet.py", "--seconds", "8")
        kafka = load_settings(settings).kafka
        write(kafka, [Record(kafka.topic(name), 0, "van", b"nonsense") for name in ("fixes", "config")])
        eventually(lambda: sum(status()["rejects"]["by_reason"].values()) == 2)
        report = status()
        assert (report["problems"], report["restarts"]) == ([], 0)
        assert None not in (report["lag_s"], report["lag_records"], report["checkpoint_age_s"])
        assert "2 in the last hour" in steadfence("status").stdout

        # Every series that the rules ask for is one that the job reports.
        rules = (FLINK_CONF / "alerts.yml").read_text()
        for name, operator in set(re.findall(r'(flink_\w+)(?:\{operator_name=~?"(.+?)")?', rules)):
            series = re.compile(name + (rf'\{{.*operator_name="{operator}"' if operator else r"\{"))
            assert any(map(series.match, list(gateway.lines))), series.pattern
        assert any('le="+Inf"' in line for line in list(gateway.lines))

        assert "The savepoint failed" in steadfence("savepoint", "--to", settings / "x", code=1).stderr
        saved = steadfence("savepoint", "--to", tmp_path / "kept").stdout.strip()
        assert Path(saved.removeprefix("file:"), "_metadata").parents[1] == tmp_path / "kept"

        flink.kill_task_manager(0)
        eventually(lambda: Cluster(flink.url).failures(report["job_id"]))
        assert not status()["healthy"]
        flink.start_task_manager()
        eventually(lambda: status()["healthy"])
        assert status()["restarts"] >= 1

        stopped = steadfence("stop").stdout.strip().removeprefix("file:")
        assert status()["problems"] == ["The job is FINISHED."]
        assert f"Going on from {stopped}" in up()
        eventually(lambda: status()["healthy"])
