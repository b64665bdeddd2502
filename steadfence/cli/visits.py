"""`steadfence visits`: one row for each visit."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from job.errors import UserError
from state_schemas.times import ALWAYS, NEVER
from steadfence.cli.audit_options import (
    FolderArgument,
    OverwriteOption,
    ZoneOption,
    draft_of,
    moment_in,
    results_in,
)
from steadfence.cli.options import SettingsOption
from steadfence.cli.terminal import show
from steadfence.zones import zone_of

if TYPE_CHECKING:
    from steadfence.visits.table import Table


class _Terminal:
    def write(self, text: str) -> None:
        show([text.removesuffix("\r\n")])


def visits(
    folder: FolderArgument = None,
    out: Annotated[Path | None, Option(help="A .csv or .parquet file. Without it, CSV is printed.")] = None,
    start: Annotated[str | None, Option("--from", help="The period's first day, or a time.")] = None,
    end: Annotated[str | None, Option("--to", help="The first day after the period, or a time.")] = None,
    tz: ZoneOption = "UTC",
    split: Annotated[
        bool, Option("--split", help="Cut visits at the period's edges, rather than place them by arrival.")
    ] = False,
    device: Annotated[list[str] | None, Option(help="Only this device. Repeat it for several.")] = None,
    fence: Annotated[
        list[str] | None,
        Option(help="Only this fence, or one person's place: 'home (ann)'. Repeat it for several."),
    ] = None,
    total_by: Annotated[
        Literal["device", "fence"] | None,
        Option(help="Give a row of totals for each, in place of the visits."),
    ] = None,
    overwrite: OverwriteOption = False,
    settings: SettingsOption = None,
) -> None:
    """List each visit, with corrections applied."""
    from steadfence.visits.choice import Choice
    from steadfence.visits.files import write_csv, write_parquet
    from steadfence.visits.folder import Folder, FolderError
    from steadfence.visits.period import Period
    from steadfence.visits.table import Table
    from steadfence.visits.totals import Totals

    zone = zone_of(tz)
    period = Period(
        ALWAYS if start is None else moment_in("--from", start, zone),
        NEVER if end is None else moment_in("--to", end, zone),
        split,
    )
    if period.end <= period.start:
        raise UserError(
            "--to must be later than --from. The period stops short of it: for one day, give the next."
        )
    if out and out.suffix.lower() not in (".csv", ".parquet"):
        raise UserError(f"Cannot tell the format of {out}. End its name with .csv or .parquet.")
    with (
        draft_of(out, overwrite) if out else nullcontext() as draft,
        results_in(folder, settings, period.start) as path,
    ):
        try:
            results = Folder(path)
            table = Table(results, period, Choice(device or (), fence or ()))
        except FolderError as error:
            raise UserError(str(error)) from None
        written = Totals(table, total_by) if total_by else table
        if draft is None:
            write_csv(written, zone, _Terminal() if sys.stdout.isatty() else sys.stdout)
        elif draft.suffix.lower() == ".parquet":
            write_parquet(written, zone, draft)
        else:
            # Without the byte order mark, Excel misreads every letter beyond ASCII.
            with draft.open("w", encoding="utf-8-sig", newline="") as file:
                write_csv(written, zone, file)
    typer.echo("\n".join(_summary(table, results.ends_at, zone)), err=True)


def _summary(table: "Table", ends_at: int, zone: tzinfo) -> Iterator[str]:
    from steadfence.visits.period import local_iso

    period, count = table.period, table.statuses
    yield f"Visits: {count['final']:,} final, {count['revisable']:,} revisable, {count['open']:,} open."
    for kind, names in (("device", table.choice.unseen_devices), ("fence", table.choice.unseen_fences)):
        yield from (
            f"No event in the data is of the {kind} {name!r}. Check its id." for name in sorted(names)
        )
    if table.has_terms:
        yield f"In hours: {table.in_hours_s / 3600:,.2f} h. Billable: {table.billable_s / 3600:,.2f} h."
    if table.doubtful_s:
        yield f"Doubtful, and so not billable: {table.doubtful_s / 3600:,.2f} h. The column `doubtful_s` says where."
    if unknown := table.without_fence:
        yield f"With no billable time, as their fence is not in the data: {unknown:,}."
    if period.start > ALWAYS:
        yield f"The period begins at {local_iso(period.start, zone)}."
    if period.end < NEVER:
        yield f"The period stops short of {local_iso(period.end, zone)}."
    if ends_at < period.end:
        yield f"The data ends at {local_iso(ends_at, zone)}."
    if table.carried_in:
        yield f"Left to an earlier period, in which they began: {table.carried_in:,}. --split counts their share."
    if incomplete := table.incomplete:
        yield f"Reaching back before the data: {incomplete:,}. The column `note` says what each lacks."
