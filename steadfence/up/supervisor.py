"""Starts each part once what it needs is there, starts it again when it dies, and stops them all in order."""

import socket
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException
from urllib.request import ProxyHandler, build_opener

from job.cluster.rest import Cluster
from job.errors import UserError
from job.kafka.clients import connect
from steadfence.up.part import Part
from steadfence.up.plan import STEADFENCE, Plan
from steadfence.up.trimming import KEPT_MS, trim

_TRIES_AT_FIRST = 3
_SAVEPOINT_S = 45
_FIRST_TRIM_S, _TRIM_EVERY_S = 300, 3600


class Supervisor:
    def __init__(self, plan: Plan, say: Callable[[str], None], on_ready: Callable[[], None]) -> None:
        self._plan, self._say, self._on_ready = plan, say, on_ready
        self._kafka, self._cluster = plan.settings.kafka, Cluster(plan.settings.flink.url)
        servers = [plan.kafka, plan.job_manager, plan.task_manager]
        self._clients = [part for part in (plan.demo, plan.gateway, plan.watch) if part]
        self._servers, self._parts = servers, [*servers, plan.submit, *self._clients]
        self._has_kafka = self._is_ready = self._was_ready = False
        self._job_id: str | None = None
        """Of the job that is known to have a checkpoint."""
        self._trim_at = 0.0
        self.stop_requests = 0

    def run(self) -> None:
        try:
            while not self.stop_requests:
                self._look()
                time.sleep(0.5 if self._is_ready else 0.2)
        finally:
            self._stop()

    def _look(self) -> None:
        plan = self._plan
        for part in self._parts:
            part.rotate_log()
            if (status := part.ended()) is not None and (status or part is not plan.submit):
                self._mourn(part, status)
        self._start(*self._servers)
        if not self._has_kafka and self._kafka_answers():
            self._has_kafka = True
            self._say("Kafka is up.")
        if self._has_kafka:
            self._start(plan.gateway)
            self._keep_job()
        if self._job_id and not self._is_ready and self._gateway_is_healthy():
            self._is_ready = True
            self._say("All is running again.") if self._was_ready else self._on_ready()
            self._was_ready = True
        if self._is_ready:
            self._start(*self._clients)
            self._trim()

    def _start(self, *parts: Part | None) -> None:
        for part in parts:
            if part and part.is_due:
                part.start()

    def _mourn(self, part: Part, status: int) -> None:
        plan = self._plan
        how = f"was killed by signal {-status}." if status < 0 else f"ended: {part.last_words()}"
        if not self._was_ready and part.failures >= _TRIES_AT_FIRST:
            raise UserError(f"{part.name} {how}\nIt failed {part.failures} times. See {part.log}")
        self._say(f"{part.name} {how} Starting it again. Its log is {part.log}")
        self._is_ready = False
        if part is plan.kafka:
            self._has_kafka = False
        if part is plan.job_manager:
            # The next one knows nothing of the job, whose tasks must not go on writing.
            plan.task_manager.kill()
            plan.submit.kill()
            self._job_id = None

    def _keep_job(self) -> None:
        plan, cluster = self._plan, self._cluster
        try:
            job = cluster.job(self._kafka.prefix)
            if job:
                if job.id != self._job_id and cluster.completed_checkpoints(job.id):
                    plan.saved.keep_only(job.id)
                    self._job_id, self._trim_at = job.id, time.monotonic() + _FIRST_TRIM_S
                    self._say("The job is running.")
                return
            if self._job_id and cluster.state(self._job_id) == "FINISHED":
                latest = (cluster.checkpoints(self._job_id) or {})["latest"]
                plan.saved.note(latest["savepoint"]["external_path"])
                self._say("The job was stopped with a savepoint, so the rest stops too.")
                self.stop_requests += 1
                return
            self._job_id, self._is_ready = None, False
            if not (plan.submit.is_due and cluster.free_slots()):
                return
        except UserError:
            return  # The JobManager is starting, or busy.
        newest = plan.saved.newest()
        self._say(f"Flink is up. Starting the job{f' from {newest.name}' if newest else ''}.")
        # A first start that was cut short may have left output, of which none was committed.
        origin = ["--from-savepoint", str(newest)] if newest else ["--start-empty"]
        plan.submit.command = [*STEADFENCE, "submit", *origin]
        plan.submit.start()

    def _kafka_answers(self) -> bool:
        host, _, port = self._kafka.brokers.partition(":")
        with suppress(OSError, UserError):
            # Kafka's own client would wait for seconds at a closed port.
            socket.create_connection((host, int(port)), 1).close()
            connect(self._kafka)
            return True
        return False

    def _gateway_is_healthy(self) -> bool:
        with (
            suppress(OSError, HTTPException),
            build_opener(ProxyHandler({})).open(f"{self._plan.url}healthz", timeout=2),
        ):
            return True
        return False

    def _trim(self) -> None:
        if time.monotonic() > self._trim_at:
            self._trim_at = time.monotonic() + _TRIM_EVERY_S
            try:
                trim(self._kafka, time.time_ns() // 1_000_000 - KEPT_MS)
            except UserError as error:
                self._say(str(error))

    def _stop(self) -> None:
        plan = self._plan
        try:
            plan.submit.kill()
            for part in self._clients:
                part.stop(8)
            if self._job_id and self._has_kafka:
                self._take_savepoint()
        finally:
            for part in (plan.stop, plan.task_manager, plan.job_manager):
                part.kill()
            plan.kafka.stop(15 if self._has_kafka else 0)
        self._say("Stopped. The next `steadfence up` carries on from here.")

    def _take_savepoint(self) -> None:
        with suppress(UserError):
            if not self._cluster.job(self._kafka.prefix):
                return
        stop, deadline = self._plan.stop, time.monotonic() + _SAVEPOINT_S
        self._say("Taking a savepoint. Ctrl-C again goes without.")
        stop.start()
        while (status := stop.ended()) is None and self.stop_requests < 2 and time.monotonic() < deadline:
            time.sleep(0.1)
        if status != 0:
            self._say(f"No savepoint was taken, so the last checkpoint will serve. See {stop.log}")
