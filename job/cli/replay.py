"""`steadfence replay`: go over the log again, from a savepoint of the live job."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import msgspec
import typer
from typer import Option

from job.cli.options import ParallelismOption, ReplaceResultsOption, ResultsOption, SettingsOption
from job.cluster.savepoints import as_url
from job.errors import UserError
from job.settings import load_settings
from state_schemas.times import from_iso, to_iso

_SHOWN = 20


def replay(
    from_savepoint: Annotated[str, Option(metavar="PATH", help="A savepoint, or a retained checkpoint.")],
    out: ResultsOption,
    until: Annotated[
        str | None, Option(metavar="TIME", help="ISO 8601, in UTC if it has no zone. By default, now.")
    ] = None,
    compare: Annotated[bool, Option("--compare", help="Fail if production published anything else.")] = False,
    fences: Annotated[Path | None, Option(help="What if these had been the fences?")] = None,
    archive: Annotated[Path | None, Option(help="An archive, for fixes that Kafka no longer has.")] = None,
    settings: SettingsOption = None,
    parallelism: ParallelismOption = 1,
    overwrite: ReplaceResultsOption = False,
) -> None:
    """Replay the log from a savepoint, on this machine. Production is not touched."""
    from job import results
    from job.audit import compare as comparing
    from job.audit.replay import Replay
    from job.readers.fences import read_fences
    from workbench.visits import visits_of
    from workbench.visits.folder import Folder
    from workbench.what_if import changes

    loaded = load_settings(settings)
    try:
        until_ms = None if until is None else from_iso(until)
    except ValueError:
        raise UserError(f"--until cannot be {until!r}. Write it as in 2024-05-06T08:00:00Z.") from None
    drawn = read_fences(fences, loaded.tracking.defaults) if fences else None
    for refusal in drawn.refused if drawn else ():
        typer.echo(f"Refused {refusal.detail}", err=True)
    results.prepare(out, overwrite)
    as_it_was = out / "as_it_was" if drawn else out
    results.prepare(as_it_was, overwrite)

    with TemporaryDirectory(prefix="steadfence-") as scratch:
        job = Replay(loaded.kafka, as_url(from_savepoint), until_ms, archive, Path(scratch))
        typer.echo(f"Replaying {job.staged.usable:,} fixes, from {to_iso(job.since)} to {to_iso(job.until)}")
        written = job.run(as_it_was, parallelism)
        typer.echo(f"{written['events']:,} events are in {as_it_was}")
        for stale in ("changed_visits.jsonl", "differences.jsonl"):
            (out / stale).unlink(missing_ok=True)
        if drawn:
            job.run(out, parallelism, [parsed.fence for parsed in drawn.fences])
            changed = list(changes(*(visits_of(Folder(one).events(), job.until) for one in (as_it_was, out))))
            typer.echo(f"Visits that would change with {fences}: {len(changed):,}")
            _list(changed, out / "changed_visits.jsonl")
    if compare:
        found = comparing.compare(
            loaded.kafka, as_it_was, job.since, job.until, 3 * loaded.flink.checkpoint_s + 10
        )
        if found:
            _list(found, out / "differences.jsonl")
            late = all(difference.kind == "missing" for difference in found)
            raise UserError(
                f"Records in which production differs from the replay: {len(found):,}."
                + (" It may be stopped or behind, or its output may have expired." if late else "")
            )
        counts = ", ".join(f"{written[stream]:,} {stream}" for stream in comparing.COMPARED)
        typer.echo(f"Production published the same: {counts}.")


def _list(records: Sequence[object], path: Path) -> None:
    path.write_bytes(msgspec.json.Encoder().encode_lines(records))
    for record in records[:_SHOWN]:
        typer.echo(f"  {record}")
    if len(records) > _SHOWN:
        typer.echo(f"  and {len(records) - _SHOWN:,} more, in {path}")
