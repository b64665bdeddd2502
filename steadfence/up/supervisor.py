"""Starts each part once what it needs is there, starts it again when it dies, and stops them all in order."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException
from urllib.request import ProxyHandler, build_opener

from job.cluster.rest import Cluster, is_damaged_state
from job.errors import UserError
from steadfence.up.broker import answers
from steadfence.up.part import Part
from steadfence.up.plan import Plan

_TRIES_AT_FIRST = 3
_RESTORES_IN_VAIN = 3
_SAVEPOINT_S = 45
_FIRST_CHORES_S, _CHORES_EVERY_S = 300, 3600


class Supervisor:
    def __init__(self, plan: Plan, say: Callable[[str], None], on_ready: Callable[[], None]) -> None:
        self._plan, self._say, self._on_ready = plan, say, on_ready
        self._kafka, self._cluster = plan.settings.kafka, Cluster(plan.settings.flink.url)
        servers = [plan.kafka, plan.job_manager, plan.task_manager]
        self._clients = [part for part in (plan.demo, plan.gateway, plan.watch) if part]
        self._servers, self._parts = servers, [*servers, plan.submit, *self._clients]
        self._has_kafka = self._has_flink = self._is_ready = self._was_ready = False
        self._job_id: str | None = None
        """Of the job that is known to have a checkpoint."""
        self._chores_at = self._failed_at = 0.0
        self._failed_after, self._restores_before = ("", 0), 0
        """The job and its count of checkpoints when it last failed, and how often it had been restored by then."""
        self.stop_requests = 0

    def run(self) -> None:
        try:
            while not self.stop_requests:
                self._look()
                time.sleep(1 if self._is_ready else 0.2)
        finally:
            self._stop()

    def _look(self) -> None:
        plan = self._plan
        for part in (plan.submit, plan.gateway):
            for repair in part.new_repairs():
                self._say(repair)
        for part in self._parts:
            part.rotate_log()
            if (status := part.ended()) is not None and (status or part is not plan.submit):
                self._note_failure(part, status)
        self._start(*self._servers)
        if not self._has_kafka and answers(self._kafka):
            self._has_kafka = True
            self._say("Kafka is up.")
        if self._has_kafka:
            self._start(plan.gateway)
        with suppress(UserError):  # The JobManager is starting, or busy.
            self._follow_job()
        if self._job_id:
            self._seal()
        else:
            self._start(plan.submit)
        # It has the last word on what was repaired, so nothing is announced before it has ended.
        if self._job_id and not self._is_ready and not plan.submit.is_started and self._is_healthy():
            self._is_ready = True
            if self._was_ready:
                self._say("All is running again.")
            else:
                self._on_ready()
            self._was_ready = True
        if self._was_ready and self._has_kafka and self._has_flink:
            self._start(*self._clients)
        if self._is_ready and self._job_id:
            self._do_chores(self._job_id)

    def _start(self, *parts: Part) -> None:
        for part in parts:
            if part.is_due:
                part.start()

    def _note_failure(self, part: Part, status: int) -> None:
        plan = self._plan
        how = f"was killed by signal {-status}." if status < 0 else f"ended: {part.last_words()}"
        if not self._was_ready and part.failures >= _TRIES_AT_FIRST:
            raise UserError(f"{part.name} {how}\nIt failed {part.failures} times. See {part.log}")
        self._say(f"{part.name} {how} Starting it again. Its log is {part.log}")
        if part not in (plan.watch, plan.demo):
            self._is_ready, self._failed_at = False, time.time()
        if part is plan.kafka:
            self._has_kafka = False
        if part is plan.job_manager:
            # The next one knows nothing of the job, whose tasks must not go on writing.
            plan.task_manager.kill()
            plan.submit.kill()
            self._job_id, self._has_flink = None, False

    def _follow_job(self) -> None:
        saved, cluster = self._plan.saved, self._cluster
        job = cluster.job(self._kafka.prefix)
        if not self._has_flink:
            self._has_flink = True
            self._say("Flink is up. Starting the job.")
        if job:
            if job.id != self._job_id and job.state == "RUNNING" and cluster.completed_checkpoints(job.id):
                saved.tidy(job.id)
                self._job_id, self._chores_at = job.id, time.monotonic() + _FIRST_CHORES_S
                self._say("The job is running.")
            elif job.id == self._job_id and job.state == "RESTARTING" and self._is_stuck(job.id):
                self._say("Flink cannot go on from the job's last checkpoint.")
                self._failed_at = time.time()
                cluster.cancel(job.id)
        elif self._job_id:
            states = {ended.id: ended.state for ended in cluster.jobs(self._kafka.prefix)}
            if states.get(self._job_id) == "FINISHED":
                saved.adopt((cluster.checkpoints(self._job_id) or {})["latest"]["savepoint"]["external_path"])
                self._say("The job was stopped with a savepoint, so the rest stops too.")
                self.stop_requests += 1
            else:
                self._say("The job has ended. Starting it again.")
                self._job_id, self._is_ready = None, False

    def _is_stuck(self, job_id: str) -> bool:
        """Flink would try the same checkpoint for ever, whereas `submit` checks it, and can take another."""
        counts = (self._cluster.checkpoints(job_id) or {}).get("counts", {})
        checkpoint, restores = (job_id, counts.get("completed", 0)), counts.get("restored", 0)
        if checkpoint != self._failed_after:
            self._failed_after, self._restores_before = checkpoint, restores
        has_tried_enough = self._has_kafka and restores - self._restores_before >= _RESTORES_IN_VAIN
        return has_tried_enough or any(map(is_damaged_state, self._cluster.failures(job_id)[:1]))

    def _is_healthy(self) -> bool:
        """The gateway's word alone would not do: it takes some seconds to notice a failure."""
        with suppress(UserError):
            saved = ((self._cluster.checkpoints(self._job_id or "") or {}).get("latest") or {}).get(
                "completed"
            )
            return bool(
                saved and saved["trigger_timestamp"] / 1000 > self._failed_at and self._gateway_is_healthy()
            )
        return False

    def _gateway_is_healthy(self) -> bool:
        with (
            suppress(OSError, HTTPException),
            build_opener(ProxyHandler({})).open(f"{self._plan.url}healthz", timeout=2),
        ):
            return True
        return False

    def _seal(self) -> None:
        # A full disk stops the checkpoints too, which `status` reports. It must not end `up`.
        with suppress(OSError):
            self._plan.saved.seal()

    def _do_chores(self, job_id: str) -> None:
        """Takes a spare savepoint, and only then deletes old records, which the spare before it may need."""
        spare = self._plan.spare
        if time.monotonic() > self._chores_at and not spare.is_started:
            self._chores_at = time.monotonic() + _CHORES_EVERY_S
            spare.start()
        if (status := spare.ended()) is None:
            return
        if status:
            self._say(f"No spare savepoint was taken: {spare.last_words()}")
        self._plan.saved.tidy(job_id)
        from steadfence.up.trimming import trim  # It is slow to load, and the start should not wait.

        try:
            trim(self._kafka, self._plan.history, time.time_ns() // 1_000_000)
        except (UserError, sqlite3.Error) as error:
            self._say(str(error))

    def _stop(self) -> None:
        plan = self._plan
        try:
            plan.submit.kill()
            plan.spare.kill()
            for part in self._clients:
                part.stop(8)
            if self._job_id and self._has_kafka:
                self._take_savepoint()
        finally:
            for part in (plan.stop, plan.task_manager, plan.job_manager):
                part.kill()
            plan.kafka.stop(15 if self._has_kafka else 0)
        if self._job_id:
            self._seal()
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
