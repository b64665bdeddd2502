"""`steadfence replay`: go over the log again, from a savepoint of the live job."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import msgspec
import typer
from typer import Option

from job.cluster.savepoints import as_url
from job.errors import UserError
from job.settings import SettingsFile, load_settings
from state_schemas.release import VERSION
from state_schemas.times import from_iso, to_iso
from steadfence.cli.options import (
    ParallelismOption,
    RadiusOption,
    ReplaceResultsOption,
    ResultsOption,
    SettingsOption,
)
from steadfence.releases import Releases, Term

if TYPE_CHECKING:
    from steadfence.audit.difference import Difference
    from steadfence.audit.replay import Replay

NOT_VERIFIED = 3
"""The exit code when this release and this log cannot say whether the differences are faults. 2 is for bad usage."""

_SHOWN = 20


def replay(
    from_savepoint: Annotated[str, Option(metavar="PATH", help="A savepoint, or a retained checkpoint.")],
    out: ResultsOption,
    until: Annotated[
        str | None, Option(metavar="TIME", help="ISO 8601, in UTC if it has no zone. By default, now.")
    ] = None,
    compare: Annotated[bool, Option("--compare", help="Fail if production published anything else.")] = False,
    fences: Annotated[
        list[Path] | None, Option(help="What if these had been the fences? May be repeated.")
    ] = None,
    radius_m: RadiusOption = None,
    archive: Annotated[Path | None, Option(help="An archive, for fixes that Kafka no longer has.")] = None,
    settings: SettingsOption = None,
    parallelism: ParallelismOption = 1,
    overwrite: ReplaceResultsOption = False,
) -> None:
    """Replay the log from a savepoint, on this machine. Production is not touched."""
    from job.cluster.storage import reach
    from job.jvm import prepare_jvm
    from job.kafka.config_log import ConfigLog
    from steadfence.audit.replay import Replay
    from steadfence.editing.fence_edits import read_schedule
    from steadfence.readers.fences import read_fence_files
    from steadfence.run import results
    from steadfence.tables import visits_of
    from steadfence.tables.folder import Folder
    from steadfence.what_if import changes

    loaded = load_settings(settings)
    try:
        until_ms = None if until is None else from_iso(until)
    except ValueError:
        raise UserError(f"--until cannot be {until!r}. Write it as in 2024-05-06T08:00:00Z.") from None
    drawn = read_fence_files(fences, loaded.tracking.defaults, radius_m=radius_m) if fences else None
    for refusal in drawn.refused if drawn else ():
        typer.echo(f"Refused {refusal.detail}", err=True)
    if drawn and drawn.unnamed:
        read_schedule(ConfigLog(loaded.kafka), loaded.tracking).keep_numbers(drawn)
    results.prepare(out, overwrite)
    as_it_was = out / "as_it_was" if drawn else out
    results.prepare(as_it_was, overwrite)

    with TemporaryDirectory(prefix="steadfence-") as scratch:
        prepare_jvm(Path(scratch))
        reach(from_savepoint, loaded.flink)
        job = Replay(loaded.kafka, as_url(from_savepoint), until_ms, archive, Path(scratch))
        typer.echo(f"Replaying {job.staged.usable:,} fixes, from {to_iso(job.since)} to {to_iso(job.until)}")
        written = job.run(as_it_was, parallelism)
        typer.echo(f"{written['events']:,} events are in {as_it_was}")
        for stale in ("changed_visits.jsonl", "differences.jsonl"):
            (out / stale).unlink(missing_ok=True)
        if drawn:
            job.run(out, parallelism, [parsed.fence for parsed in drawn.fences])
            changed = list(changes(*(visits_of(Folder(one).events(), job.until) for one in (as_it_was, out))))
            typer.echo(f"Visits that would change with {', '.join(map(str, fences or ()))}: {len(changed):,}")
            _list(changed, out / "changed_visits.jsonl")
        if compare:
            found = _differences(job, as_it_was, from_savepoint, archive, loaded, parallelism)
            _conclude(found, written, out / "differences.jsonl")


def _differences(
    job: "Replay", out: Path, savepoint: str, archive: Path | None, settings: SettingsFile, parallelism: int
) -> list["Difference"]:
    from steadfence.audit.compare import compare
    from steadfence.audit.replay import Replay
    from steadfence.audit.verdict import Compared, resumed, savepoint_of

    kafka, releases, patience_s = settings.kafka, Releases(job.releases), 3 * settings.flink.checkpoint_s + 10

    def compare_from(term: Term) -> Compared | None:
        if not (later := savepoint_of(term, Path(urlsplit(as_url(savepoint)).path))):
            typer.echo(
                f"{term}. To verify that, replay from a savepoint of that time, or the one it started from."
            )
            return None
        typer.echo(f"{term}. Replaying that from {later}, where it took over")
        with TemporaryDirectory(prefix="steadfence-") as scratch, TemporaryDirectory(dir=scratch) as results:
            try:
                again = Replay(kafka, as_url(str(later)), job.until, archive, Path(scratch))
                again.run(Path(results), parallelism)
            except UserError as error:
                typer.echo(f"That failed, and the stretch is not verified. {error}")
                return None
            return compare(
                kafka, Path(results), again.since, again.until, releases, patience_s, again.forgotten
            )

    for term in releases.others(job.since, job.until):
        # A record that was written long after the fact is the mark of a false one.
        logged = ", ".join(to_iso(start.logged_at) for start in term.starts if start.logged_at)
        source = f"by what was logged at {logged}" if logged else "as the log names no other"
        typer.echo(f"{term}, {source}. To verify that, install steadfence {term.version} and replay it.")
    first = compare(kafka, out, job.since, job.until, releases, patience_s, job.forgotten)
    return resumed(first, releases, compare_from)


def _conclude(found: list["Difference"], written: dict[str, int], path: Path) -> None:
    from job.kafka.published import COMPARED

    if not found:
        counts = ", ".join(f"{written[stream]:,} {stream}" for stream in COMPARED)
        typer.echo(f"Production published the same: {counts}.")
        return
    own, others = [one for one in found if not one.is_unverifiable], [one for one in found if one.release]
    erased = [one for one in found if one.kind == "forgotten"]
    _list(own + others + erased, path)
    if erased:
        typer.echo(
            f"Not verified: {len(erased):,} records differ that are of people or devices since forgotten. "
            "Their places, links, roster rows or appointments are erased from the log, so a replay lacks them."
        )
    if others:
        typer.echo(
            f"Not verified: {len(others):,} records differ that another release decided, or that follow on from "
            f"its state. Release {VERSION} cannot tell whether they are right."
        )
    if own:
        late = all(difference.kind == "missing" for difference in own)
        raise UserError(
            f"Records in which production differs from the replay: {len(own):,}."
            + (" It may be stopped or behind, or its output may have expired." if late else "")
        )
    raise typer.Exit(NOT_VERIFIED)


def _list(records: Sequence[object], path: Path) -> None:
    path.write_bytes(msgspec.json.Encoder().encode_lines(records))
    for record in records[:_SHOWN]:
        typer.echo(f"  {record}")
    if len(records) > _SHOWN:
        typer.echo(f"  and {len(records) - _SHOWN:,} more, in {path}")
