"""`steadfence appointments`: where the live job expects devices, and by when."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from job.settings import load_settings
from steadfence.cli.options import DryRunOption, SettingsOption, SkipRefusedOption
from steadfence.cli.row_edits import carry_out, require_usable, typed_id
from steadfence.cli.terminal import show
from steadfence.readers.reading import parse_reading

app = typer.Typer(help="Work with the live job's appointments.", no_args_is_help=True)


@app.command()
def push(
    file: Annotated[Path, Argument(help="Appointments in CSV, JSON or JSON Lines.")],
    dry_run: DryRunOption = False,
    skip_refused: SkipRefusedOption = False,
    tz: Annotated[
        str | None, Option(help="The zone of times that name none, if not their fence's tz.")
    ] = None,
    dates: Annotated[str | None, Option(help="day-first or month-first, for dates like 01/03/2024.")] = None,
    settings: SettingsOption = None,
) -> None:
    """Add, change and remove appointments, with no restart. Those that the file lacks stay."""
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.row_edits import fences_of, plan_appointments
    from steadfence.editing.standing import Standing
    from steadfence.readers.appointments import AppointmentSheet

    loaded = load_settings(settings)
    log, sheet = ConfigLog(loaded.kafka), AppointmentSheet(file, parse_reading(tz=tz, dates=dates))
    standing = Standing.of(log, "device", "appointment")
    found = sheet.read(fences_of(log, loaded.tracking, standing, sheet.devices()))
    show(found.notes)
    require_usable(file, found.refused, skip_refused)
    if past := sum(not one.removed and one.due_at < log.now() for one in found.appointments):
        show([f"note       already due: {past:,}. If that is wrong, check the dates and the zone"])
    carry_out(log, plan_appointments(standing, found.appointments), dry_run)


@app.command("list")
def list_appointments(
    device: Annotated[str | None, Argument(help="Only this device's.", show_default=False)] = None,
    settings: SettingsOption = None,
) -> None:
    """Show the appointments, in the order in which they fall due."""
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.row_edits import described
    from steadfence.editing.standing import Standing

    log, wanted = (
        ConfigLog(load_settings(settings).kafka),
        None if device is None else typed_id("device", device),
    )
    found = [
        one
        for one in Standing.of(log, "appointment").appointments.values()
        if wanted in (None, one.device_id)
    ]
    show(map(described, sorted(found, key=lambda one: (one.due_at, one.id))))
    past = sum(one.due_at < log.now() for one in found)
    show([f"{len(found) - past:,} yet to fall due, {past:,} past"])


@app.command()
def remove(
    ids: Annotated[list[str], Argument(help="The appointments' ids.", show_default=False)],
    dry_run: DryRunOption = False,
    settings: SettingsOption = None,
) -> None:
    """Cancel appointments."""
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.row_edits import plan_cancelling
    from steadfence.editing.standing import Standing

    log, names = ConfigLog(load_settings(settings).kafka), [typed_id("appointment", name) for name in ids]
    carry_out(log, plan_cancelling(Standing.of(log, "appointment"), names), dry_run)
