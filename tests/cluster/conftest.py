import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from job.cluster.rest import Cluster
from tests.cluster.deployment import STEADFENCE, Deployment
from tests.cluster.flink_cluster import FlinkCluster
from tests.flink.test_run import write_inputs
from tests.story import Trip, circle


@pytest.fixture(scope="session")
def pushed_metrics():
    """Stands where a Prometheus push gateway would, and keeps each series' latest value."""
    latest = {}

    class Gateway(BaseHTTPRequestHandler):
        def do_PUT(self):
            chunks = []
            while size := int(self.rfile.readline(), 16) if "Content-Length" not in self.headers else 0:
                chunks.append(self.rfile.read(size))
                self.rfile.readline()
            text = (b"".join(chunks) or self.rfile.read(int(self.headers.get("Content-Length", 0)))).decode()
            latest.update(
                (name, float(value)) for name, value in re.findall(r"^(flink_.*}) (\S+)$", text, re.M)
            )
            self.send_response(202)
            self.end_headers()

        do_POST = do_PUT

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", latest
        server.shutdown()


@pytest.fixture(scope="session")
def archived_classes(tmp_path_factory):
    """Each `submit`, `replay` and `run` starts a JVM. It starts sooner from the classes that one has loaded."""
    folder = tmp_path_factory.mktemp("classes")
    write_inputs(folder, [Trip().park(0)], [circle()])
    # A JVM that cannot use the archive goes without, and would say so in the command's output.
    usual, archive = f"{os.environ['JVM_ARGS']} -Xlog:disable", folder / "flink.jsa"
    subprocess.run(
        [STEADFENCE, "run", "fixes.csv", "--fences", "fences.geojson", "--out", "out"],
        cwd=folder,
        env=os.environ | {"JVM_ARGS": f"{usual} -XX:ArchiveClassesAtExit={archive}"},
        stdout=subprocess.PIPE,  # which stays open until the JVM has written the archive
        check=True,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JVM_ARGS", f"{usual} -XX:SharedArchiveFile={archive}")
        yield


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, pushed_metrics, archived_classes):
    reporter = {
        "factory.class": "org.apache.flink.metrics.prometheus.PrometheusPushGatewayReporterFactory",
        "hostUrl": pushed_metrics[0],
        "interval": "3 s",
        "filterLabelValueCharacters": "false",
        "deleteOnShutdown": "false",
    }
    options = {f"metrics.reporter.push.{key}": value for key, value in reporter.items()}
    with FlinkCluster(tmp_path_factory.mktemp("flink") / "home", options) as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def no_internal_errors():
    """Fails the module's last test if any of its jobs set a record aside for a fault in the logic."""
    yield
    made, Deployment.unchecked[:] = Deployment.unchecked[:], []
    for deployment in made:
        deployment.require_no_internal_error()


@pytest.fixture(scope="module")
def deploy(tmp_path_factory, broker, cluster):
    """Makes deployments. They share two slots, so making one cancels the one before."""
    made = []

    def cancel():
        rest = Cluster(cluster.url)
        for job in filter(None, (rest.job(deployment.prefix) for deployment in made)):
            rest.cancel(job.id)

    def make(prefix, **settings):
        cancel()
        made.append(Deployment(tmp_path_factory.mktemp(prefix), broker, cluster, prefix, **settings))
        return made[-1]

    yield make
    cancel()
