"""A small client of Flink's REST API."""

import json
import re
import ssl
import time
from collections.abc import Iterable, Sequence
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, Literal
from urllib.error import HTTPError
from urllib.parse import parse_qsl, quote
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

from msgspec import Struct, convert, field

from job.errors import UserError

TIMEOUT_S = 8
POLL_S = 0.2
ENDED = frozenset({"FINISHED", "CANCELED", "FAILED"})
_UNREADABLE = re.compile(r"BackendBuildingException|RocksDBException.*(Corruption|checksum|magic number)")
_SHORTAGE = re.compile(r"No space left|OutOfMemoryError|Too many open files")

Aggregate = Literal["min", "max", "sum"]


class Job(Struct, frozen=True):
    id: str = field(name="jid")
    name: str
    state: str
    started_at: int = field(name="start-time")


class Refused(UserError):
    """The cluster answered, with an error."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Cluster:
    def __init__(self, url: str) -> None:
        """An https URL may end in `?ca_file=...&cert_file=...&key_file=...`, which name PEM files."""
        url, _, query = url.partition("?")
        if not url.startswith(("http://", "https://")):
            raise UserError(f"flink.url must begin with http:// or https://, and it is {url!r}.")
        self.url = url.rstrip("/")
        # Flink's own client, which submits the job, uses no proxy either.
        self._opener = build_opener(ProxyHandler({}), HTTPSHandler(context=_tls(query) if query else None))

    def jobs(self, name: str) -> list[Job]:
        """Every job of this name that the cluster remembers, newest first."""
        jobs = convert(self._ask("jobs/overview")["jobs"], list[Job])
        return sorted((job for job in jobs if job.name == name), key=lambda job: -job.started_at)

    def job(self, name: str) -> Job | None:
        """The job of this name that has not ended."""
        return next((job for job in self.jobs(name) if job.state not in ENDED), None)

    def running(self, name: str) -> Job:
        job = self.job(name)
        if job is None:
            raise UserError(f"No job named {name} is running at {self.url}. Its name is kafka.prefix.")
        if job.state != "RUNNING":
            raise UserError(f"The job {name} is {job.state}, not RUNNING. See why with: steadfence status")
        return job

    def state(self, job_id: str) -> str:
        """Unlike the state in `details`, this never comes from a cache."""
        return str(self._ask(f"jobs/{job_id}/status")["status"])

    def details(self, job_id: str) -> dict[str, Any]:
        return dict(self._ask(f"jobs/{job_id}"))

    def failures(self, job_id: str) -> list[str]:
        """Stack traces, newest first."""
        history = self._once_started(f"jobs/{job_id}/exceptions")
        return [entry["stacktrace"] for entry in history["exceptionHistory"]["entries"]] if history else []

    def checkpoints(self, job_id: str, tries: int = 3) -> dict[str, Any] | None:
        """Flink's checkpoint statistics, once the job has any."""
        try:
            statistics = self._once_started(f"jobs/{job_id}/checkpoints")
        except Refused as refusal:
            # Flink can fail so when two requests work the statistics out at once.
            if "NullArgumentException" not in str(refusal) or tries == 1:
                raise
            time.sleep(1)
            return self.checkpoints(job_id, tries - 1)
        return dict(statistics) if statistics else None

    def completed_checkpoints(self, job_id: str) -> int:
        statistics = self.checkpoints(job_id)
        return int(statistics["counts"]["completed"]) if statistics else 0

    def checkpoint_interval_s(self, job_id: str) -> float | None:
        config = self._once_started(f"jobs/{job_id}/checkpoints/config")
        return config["interval"] / 1000 if config else None

    def restarts(self, job_id: str) -> int:
        return sum(int(metric["value"]) for metric in self._ask(f"jobs/{job_id}/metrics?get=numRestarts"))

    def watermark(self, job_id: str, operator: str) -> int | None:
        """The least that a subtask of the operator has sent on. The input gauge would count an idle input."""
        name = "currentOutputWatermark"
        least = self.operator_metrics(job_id, operator, [name], "min").get(name, 0)
        return int(least) if least > 0 else None

    def operator_metrics(
        self, job_id: str, operator: str, names: Sequence[str], how: Aggregate
    ) -> dict[str, float]:
        """Each over all subtasks. One that the JobManager has not fetched is left out."""
        # Flink joins the names of fused Python operators.
        ours = re.compile(rf"{operator}(?:_\w+)?\.({'|'.join(map(re.escape, names))})").fullmatch
        for vertex in self._vertices(job_id, operator):
            listed = (ours(metric["id"]) for metric in self._ask(f"{vertex}/subtasks/metrics"))
            if wanted := {found[0]: found[1] for found in listed if found}:
                return {
                    wanted[id_]: value for id_, value in self._across_subtasks(vertex, wanted, how).items()
                }
        return {}

    def highest(self, job_id: str, name: str) -> float:
        """The highest value of a metric on any subtask of any operator, or 0."""
        values = [0.0]
        for vertex in self._vertices(job_id):
            listed = (metric["id"] for metric in self._ask(f"{vertex}/subtasks/metrics"))
            if ids := [quote(id_) for id_ in listed if id_.endswith(f".{name}")]:
                values += self._across_subtasks(vertex, ids, "max").values()
        return max(values)

    def back_pressure(self, job_id: str) -> float | None:
        """The share of its time for which the most hindered subtask cannot send its output on."""
        ids = ["backPressuredTimeMsPerSecond"]
        worst = (self._across_subtasks(vertex, ids, "max") for vertex in self._vertices(job_id))
        return max((ms / 1000 for found in worst for ms in found.values()), default=None)

    def running_for_s(self, job_id: str, operator: str) -> float:
        """Since the last of the operator's subtasks had restored its state. 0 if one is not running."""
        subtasks = [
            task for vertex in self._vertices(job_id, operator) for task in self._ask(vertex)["subtasks"]
        ]
        spans = (
            task["status-duration"]["RUNNING"] if task["status"] == "RUNNING" else 0 for task in subtasks
        )
        return float(min(spans, default=0)) / 1000

    def slots(self) -> int:
        return int(self._ask("overview")["slots-total"])

    def free_slots(self) -> int:
        return int(self._ask("overview")["slots-available"])

    def config(self) -> dict[str, str]:
        return {option["key"]: option["value"] for option in self._ask("jobmanager/config")}

    def savepoint(self, job_id: str, folder: str | None) -> str:
        request = {"target-directory": folder, "cancel-job": False}
        return self._saved(job_id, self._ask(f"jobs/{job_id}/savepoints", "POST", request))

    def stop(self, job_id: str, folder: str | None) -> str:
        """Take a savepoint and end the job. Draining would use up every device's timer."""
        request = {"targetDirectory": folder, "drain": False}
        path = self._saved(job_id, self._ask(f"jobs/{job_id}/stop", "POST", request))
        self._await_end(job_id)
        return path

    def cancel(self, job_id: str) -> None:
        if self.state(job_id) not in ENDED:
            self._ask(f"jobs/{job_id}?mode=cancel", "PATCH")
            self._await_end(job_id)

    def _vertices(self, job_id: str, operator: str = "") -> list[str]:
        """The paths of the vertices that hold the operator, or of all."""
        vertices = self.details(job_id)["vertices"]
        return [f"jobs/{job_id}/vertices/{vertex['id']}" for vertex in vertices if operator in vertex["name"]]

    def _across_subtasks(self, vertex: str, ids: Iterable[str], how: Aggregate) -> dict[str, float]:
        found = self._ask(f"{vertex}/subtasks/metrics?get={','.join(ids)}&agg={how}")
        return {metric["id"]: float(metric[how]) for metric in found}

    def _saved(self, job_id: str, trigger: dict[str, str]) -> str:
        # Flink's checkpoint timeout ends this wait.
        while not (
            outcome := self._ask(f"jobs/{job_id}/savepoints/{trigger['request-id']}").get("operation")
        ):
            time.sleep(POLL_S)
        if "failure-cause" in outcome:
            raise UserError(f"The savepoint failed: {root_cause(outcome['failure-cause']['stack-trace'])}")
        return str(outcome["location"])

    def _await_end(self, job_id: str) -> None:
        # Flink's cancellation timeout ends this wait.
        while self.state(job_id) not in ENDED:
            time.sleep(POLL_S)

    def _once_started(self, path: str) -> Any:
        """None for what a job does not have yet, or never had because it failed to start."""
        try:
            return self._ask(path)
        except Refused as refusal:
            if refusal.status in (HTTPStatus.NOT_FOUND, HTTPStatus.SERVICE_UNAVAILABLE):
                return None
            # Asked while the job initialises, Flink answers 500, and caches that answer for everyone.
            if "UnavailableDispatcherOperationException" in str(refusal):
                return None
            raise

    def _ask(self, path: str, method: str = "GET", body: dict[str, Any] | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"{self.url}/{path}", data, {"Content-Type": "application/json"}, method=method)
        try:
            with self._opener.open(request, timeout=TIMEOUT_S) as response:
                return json.load(response)
        except HTTPError as error:
            raise Refused(f"{request.full_url} answered {error.code}: {_reason(error)}", error.code) from None
        except (OSError, HTTPException, ValueError) as error:
            cause = "the answer is not Flink's" if isinstance(error, json.JSONDecodeError) else error
            raise UserError(
                f"Cannot reach Flink at {self.url} ({getattr(error, 'reason', cause)}). "
                "Start the cluster, or set flink.url in the settings."
            ) from None


def _tls(query: str) -> ssl.SSLContext:
    files = dict(parse_qsl(query))
    if not files or not files.keys() <= {"ca_file", "cert_file", "key_file"}:
        raise UserError("After its ?, flink.url takes only ca_file, cert_file and key_file.")
    try:
        context = ssl.create_default_context(cafile=files.get("ca_file"))
        if "cert_file" in files:
            context.load_cert_chain(files["cert_file"], files.get("key_file"))
    except OSError as error:
        raise UserError(
            f"Cannot read the PEM files that flink.url names: {error.strerror}. "
            "Those of a `steadfence up` are there only while it runs."
        ) from None
    return context


def root_cause(trace: str) -> str:
    """The one line of a Java stack trace that says most."""
    lines = trace.strip().splitlines() or [""]
    causes = [line.removeprefix("Caused by: ") for line in lines if line.startswith("Caused by: ")]
    return (causes or lines[:1])[-1].removeprefix("org.apache.flink.util.SerializedThrowable: ")


def is_damaged_state(trace: str) -> bool:
    """Whether a job's failure comes of the files of its state, so that trying them again would not help."""
    return bool(_UNREADABLE.search(trace)) and not _SHORTAGE.search(trace)


def _reason(error: HTTPError) -> str:
    try:
        return root_cause(json.load(error)["errors"][-1].removeprefix("<Exception on server side:"))
    except (ValueError, LookupError, TypeError):
        return f"{error.reason}. Is flink.url the address of a JobManager?"
