"""A real `steadfence up`, as its user sees it."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from steadfence.up.ports import free_ports
from tests.docs.pages import ROOT
from tests.gateway.served import Served, soon


class Up(Served):
    def __init__(self, folder):
        self.folder, self.data = folder, folder / "Zoë's vans, 100% #1"
        [self.port] = free_ports(1)
        self.url, self.process, self._log = f"http://127.0.0.1:{self.port}", None, folder / "up.log"
        self.environment = {key: value for key, value in os.environ.items() if "STEADFENCE" not in key} | {
            "XDG_STATE_HOME": str(folder / "state"),
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
        }
        (folder / "own.toml").write_text("reorder_s = 1\nsettle_s = 2\n")

    def move_house(self, with_data=True):
        """Goes on with a copy of the folder, under another home directory. Like `cp -r`, it keeps no file's time."""
        home = self.folder / "Zoë"
        home.mkdir()
        if with_data:
            shutil.copytree(self.data, home / self.data.name, copy_function=shutil.copy)
        shutil.rmtree(self.data)
        shutil.rmtree(self.folder / "state")
        self.folder, self.data = home, home / self.data.name
        self.environment["XDG_STATE_HOME"] = str(home / "state")

    def launch(self, *options):
        command = ["steadfence", "up", "--data", self.data.name, *options]
        if not self.data.exists():  # Later starts must remember them.
            command += ["--settings", "own.toml"]
        with self._log.open("w") as log:
            # Its session tells its processes from all others, even once it is dead.
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=log, stderr=log, start_new_session=True
            )

    def start(self, *options):
        self.launch(*options)
        self.await_words("Console: ")
        self.token = (self.data / "token").read_text().strip()
        self.http = self.client(self.token)
        return self

    def said(self):
        return self._log.read_text()

    def await_words(self, words, times=1):
        def is_said():
            assert self.process.poll() is None, self.said()
            return self.said().count(words) >= times

        soon(is_said, 180)

    def processes(self):
        """The command line of each, by its id."""
        command = ["ps", "-ww", "-o", "pid=,stat=,args=", "-s", str(self.process.pid)]
        listed = subprocess.run(command, capture_output=True, text=True).stdout
        rows = (line.split(None, 2) for line in listed.splitlines())
        return {int(pid): command for pid, state, command in rows if not state.startswith("Z")}

    def pid_of(self, word):
        [pid] = [pid for pid, command in self.processes().items() if word in command]
        return pid

    def kill_parts(self, *words):
        """Returns at once, with a function that waits until all is well again, and gives what was said meanwhile."""
        before = self.said()
        for word in words:
            os.kill(self.pid_of(word), signal.SIGKILL)

        def recovery():
            self.await_words("All is running again", before.count("All is running again") + 1)
            return self.said().removeprefix(before)

        return recovery

    def kill(self):
        super().kill()
        soon(lambda: not self.processes())

    def shell(self, command, folder=ROOT):
        environment = self.environment | {"URL": self.url, "TOKEN": self.token}
        return subprocess.run(
            ["bash", "-c", command], cwd=folder, env=environment, capture_output=True, text=True, timeout=90
        )
