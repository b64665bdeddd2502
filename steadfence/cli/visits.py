"""`steadfence visits`, `stops` and `trips`: one row for each."""

import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from job.errors import UserError
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from steadfence.cli.audit_options import (
    DevicesOption,
    FolderArgument,
    FromOption,
    OverwriteOption,
    ToOption,
    ZoneOption,
    draft_of,
    period_of,
    results_in,
)
from steadfence.cli.options import SettingsOption
from steadfence.cli.terminal import show
from steadfence.zones import zone_of

if TYPE_CHECKING:
    from steadfence.tables.stop_table import StopTable
    from steadfence.tables.table import Table

_FENCE_COLUMNS = {
    "visits": ("fence_id", "owner"),
    "stops": ("fence_ids",),
    "trips": ("from_fence_ids", "to_fence_ids"),
}


class _Terminal:
    def write(self, text: str) -> None:
        show([text.removesuffix("\r\n")])


def _command(name: str, summary: str) -> Callable[..., None]:
    def command(
        folder: FolderArgument = None,
        out: Annotated[
            Path | None, Option(help="A .csv or .parquet file. Without it, CSV is printed.")
        ] = None,
        start: FromOption = None,
        end: ToOption = None,
        tz: ZoneOption = "UTC",
        split: Annotated[
            bool,
            Option(
                "--split", help=f"Cut {name} at the period's edges, rather than place them by their start."
            ),
        ] = False,
        device: DevicesOption = None,
        fence: Annotated[
            list[str] | None,
            Option(help="Only this fence, or one person's place: 'home (ann)'. Repeat it for several."),
        ] = None,
        total_by: Annotated[
            Literal["device", "fence"] | None,
            Option(help=f"Give a row of totals for each, in place of the {name}."),
        ] = None,
        overwrite: OverwriteOption = False,
        settings: SettingsOption = None,
    ) -> None:
        from steadfence.tables.choice import Choice
        from steadfence.tables.files import write_csv, write_parquet
        from steadfence.tables.folder import Folder
        from steadfence.tables.stop_table import StopTable
        from steadfence.tables.stops import STOPS, TRIPS
        from steadfence.tables.table import Table
        from steadfence.tables.totals import Totals

        zone = zone_of(tz)
        period, choice = period_of(start, end, zone, split), Choice(device or (), fence or ())
        if out and out.suffix.lower() not in (".csv", ".parquet"):
            raise UserError(f"Cannot tell the format of {out}. End its name with .csv or .parquet.")
        with (
            draft_of(out, overwrite) if out else nullcontext() as draft,
            results_in(folder, settings, period, device) as path,
        ):
            results, sort = Folder(path), {"stops": STOPS, "trips": TRIPS}.get(name)
            table = StopTable(sort, results, period, choice) if sort else Table(results, period, choice)
            keys = ("device_id",) if total_by == "device" else _FENCE_COLUMNS[name]
            written = Totals(table, keys, name) if total_by else table
            if draft is None:
                write_csv(written, zone, _Terminal() if sys.stdout.isatty() else sys.stdout)
            elif draft.suffix.lower() == ".parquet":
                write_parquet(written, zone, draft)
            else:
                # Without the byte order mark, Excel misreads every letter beyond ASCII.
                with draft.open("w", encoding="utf-8-sig", newline="") as file:
                    write_csv(written, zone, file)
        typer.echo("\n".join(_summary(name, table, results.ends_at, zone)), err=True)

    command.__name__, command.__doc__ = name, summary
    return command


visits = _command("visits", "List each visit, with corrections applied.")
stops = _command("stops", "List each stop, in a fence or not, with corrections applied.")
trips = _command("trips", "List each trip from one stop to the next, with its distance.")


def _summary(name: str, table: "Table | StopTable", ends_at: int, zone: tzinfo) -> Iterator[str]:
    from steadfence.tables.period import local_iso
    from steadfence.tables.table import Table

    period, count = table.period, table.statuses
    yield f"{name.title()}: {count['final']:,} final, {count['revisable']:,} revisable, {count['open']:,} open."
    for kind, names in (("device", table.choice.unseen_devices), ("fence", table.choice.unseen_fences)):
        yield from (f"No event in the data is of the {kind} {one!r}. Check its id." for one in sorted(names))
    if isinstance(table, Table):
        yield from _bills(table)
    if period.start > BEGINNING_OF_TIME:
        yield f"The period begins at {local_iso(period.start, zone)}."
    if period.end < NEVER:
        yield f"The period stops short of {local_iso(period.end, zone)}."
    if ends_at < period.end:
        yield f"The data ends at {local_iso(ends_at, zone)}."
    if table.carried_in:
        yield f"Left to an earlier period, in which they began: {table.carried_in:,}. --split counts their share."
    if isinstance(table, Table) and table.incomplete:
        yield f"Reaching back before the data: {table.incomplete:,}. The column `note` says what each lacks."


def _bills(table: "Table") -> Iterator[str]:
    if table.has_terms:
        yield f"In hours: {table.in_hours_s / 3600:,.2f} h. Billable: {table.billable_s / 3600:,.2f} h."
    if table.doubtful_s:
        yield f"Doubtful, and so not billable: {table.doubtful_s / 3600:,.2f} h. The column `doubtful_s` says where."
    if unknown := table.without_fence:
        yield f"With no billable time, as their fence is not in the data: {unknown:,}."
