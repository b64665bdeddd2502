"""`steadfence status`: is the live job healthy?"""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from job.cluster.health import logic_problems, problems_of, read_vitals
from job.cluster.rest import Cluster
from job.errors import UserError
from job.settings import load_settings
from steadfence.cli.options import SettingsOption
from steadfence.cli.terminal import show

if TYPE_CHECKING:
    from steadfence.keeping.state import HistoryState

_MOST_NAMED = 10
_LOGIC = {True: "compiled", False: "uncompiled, which is slower. `make setup` compiles it", None: "unknown"}


def status(
    settings: SettingsOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    max_lag_s: Annotated[float, typer.Option(min=0, help="How far the watermark may trail the clock.")] = 60,
) -> None:
    """Show the live job's state, lag, checkpoint, rejects and history. Exits with 1 unless it is healthy."""
    from job.cluster.progress import lag_records, recent_rejects
    from steadfence.keeping.state import state_of
    from steadfence.webhooks.health import delivery_problems

    loaded = load_settings(settings)
    kafka = loaded.kafka
    folder = loaded.history_folder
    history = state_of(folder) if folder and folder.is_dir() else None
    try:
        vitals = read_vitals(Cluster(loaded.flink.url), kafka.prefix)
    except UserError:
        show(_history_lines(history) if history and not as_json else ())  # A full disk may be the cause.
        raise
    # Without heartbeats, a partition that falls quiet holds time back until it counts as idle.
    problems = problems_of(vitals, max_lag_s + (0 if kafka.heartbeat_ms else kafka.idle_s))
    lag = rejects = None
    try:
        lag, rejects = lag_records(kafka), recent_rejects(kafka)
        problems += logic_problems(vitals, rejects.by_reason, rejects.complete)
        problems += delivery_problems(kafka, loaded.stale_s_by_sender)
    except UserError as error:
        problems.append(str(error))
    report = {"name": kafka.prefix, "healthy": not problems, "problems": problems}
    report |= msgspec.to_builtins(vitals) | {"lag_records": lag, "rejects": msgspec.to_builtins(rejects)}
    if as_json:
        typer.echo(msgspec.json.encode(report | {"history": history}))
    else:
        show(chain(_lines(report), _history_lines(history) if history else ()))
    if problems:
        raise typer.Exit(1)


def _lines(report: dict[str, Any]) -> Iterator[str]:
    def figure(key: str, form: str) -> str:
        return "unknown" if report[key] is None else form.format(report[key])

    yield f"{report['name']} is {'healthy' if report['healthy'] else 'NOT healthy'}."
    yield from (f"  ! {problem}" for problem in report["problems"])
    if report["job_id"]:
        yield f"state         {report['state']} (job {report['job_id']})"
        yield f"restarts      {report['restarts']:,}"
        yield f"logic         {_LOGIC[report['compiled']]}"
        yield f"watermark     {figure('lag_s', '{:,.1f} s behind the clock')}"
    yield f"lag           {figure('lag_records', '{:,} records since the last checkpoint, with heartbeats')}"
    if report["checkpoint"]:
        yield f"checkpoint    {report['checkpoint_age_s']:,.0f} s old, at {report['checkpoint']}"
    if rejects := report["rejects"]:
        counts = rejects["by_reason"]
        total = f"{'' if rejects['complete'] else 'at least '}{sum(counts.values()):,} in the last hour"
        yield f"rejects       {total}" + "".join(f", {count:,} {why}" for why, count in counts.items())
    if report["last_failure"]:
        yield f"last failure  {report['last_failure']}"


def _history_lines(history: "HistoryState") -> Iterator[str]:
    from steadfence.keeping.state import spelled

    yield (
        f"history       {spelled(history.history_bytes)} of visits and stops, kept for {history.keep_days:,} days; "
        f"{spelled(history.archive_bytes)} of fixes, kept for {history.keep_fixes_days:,}; "
        f"{spelled(history.free_bytes)} free"
    )
    if late := history.late:
        more = (
            f" and {history.late_devices - _MOST_NAMED:,} more" if history.late_devices > _MOST_NAMED else ""
        )
        named = ", ".join(f"{one.device_id} ({one.fixes:,})" for one in late[:_MOST_NAMED])
        yield f"late fixes    {named}{more}. To use them: steadfence rejudge --since {late[0].since[:10]}"
    yield from (f"warning       {warning}" for warning in history.warnings)
