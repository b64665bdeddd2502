"""A real standalone Flink on loopback: a JobManager and two one-slot TaskManagers."""

import signal
import subprocess
import time
from contextlib import suppress

from job.cluster.home import make_home
from job.cluster.rest import Cluster
from job.errors import UserError
from steadfence.up.flink import SMALL_AND_QUICK, flink_command, without_other_flinks
from steadfence.up.ports import free_ports


class FlinkCluster:
    """Each process logs to a file in `home / "log"`. `task_managers` holds the live ones."""

    def __init__(self, folder, overrides=None):
        rest, rpc = free_ports(2)
        ports = {"rest.port": str(rest), "jobmanager.rpc.port": str(rpc)}
        self.home = make_home(folder, SMALL_AND_QUICK | ports | (overrides or {}))
        self.checkpoints = self.home / "checkpoints"
        self.savepoints = self.home / "savepoints"
        self.url = f"http://127.0.0.1:{rest}"
        self.job_manager = None
        self.task_managers = []
        self._logs = {}

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        try:
            self.job_manager = self._launch("jobmanager")
            self.task_managers = [self._launch("taskmanager") for _ in range(2)]
            self._await(self.task_managers)
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        for process in self._logs:
            self._kill(process)
        self.job_manager, self.task_managers = None, []

    def start_task_manager(self):
        """Returns once it has joined the cluster."""
        process = self._launch("taskmanager")
        self.task_managers.append(process)
        self._await([process])
        return process

    def kill_task_manager(self, n):
        self._kill(self.task_managers.pop(n))

    def _launch(self, role):
        log = self.home / "log" / f"{role}-{len(self._logs)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                flink_command(self.home, role),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=self.home,
                env=without_other_flinks(),
            )
        self._logs[process] = log
        return process

    def _await(self, task_managers):
        deadline = time.monotonic() + 180
        while not self._joined(task_managers):
            for process in [self.job_manager, *task_managers]:
                assert process.poll() is None, self._logs[process].read_text()[-4000:]
            assert time.monotonic() < deadline, f"Flink did not start: see {self.home / 'log'}"
            time.sleep(0.2)

    def _joined(self, task_managers):
        logs = [self._logs[process].read_text() for process in task_managers]
        with suppress(UserError):
            if all("Successful registration at resource manager" in log for log in logs):
                return Cluster(self.url).slots() >= len(self.task_managers)
        return False

    @staticmethod
    def _kill(process):
        # The scripts exec Java, so this is the JVM's own id.
        process.send_signal(signal.SIGKILL)
        process.wait()
