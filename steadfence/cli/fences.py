"""`steadfence fences`: check a file of fences, and edit those of the live job.

The commands import what they need, since numpy, shapely and pyproj would slow the start of every other.
"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from job.errors import UserError
from job.settings import SettingsFile, load_settings
from state_schemas.config import LEAD_MS
from state_schemas.times import to_iso
from steadfence.cli.options import DryRunOption, SettingsOption
from steadfence.cli.terminal import show

if TYPE_CHECKING:
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.plan import Schedule, Step
    from steadfence.readers.fences import FenceFile

app = typer.Typer(help="Work with fences.", no_args_is_help=True)

FilesArgument = Annotated[
    list[Path],
    Argument(help="Fences in GeoJSON, KML, KMZ, Shapefile, GeoPackage or CSV.", show_default=False),
]


@app.command()
def check(files: FilesArgument, settings: SettingsOption = None) -> None:
    """Show how each fence will behave, and what is wrong with it."""
    from steadfence.editing.review import review
    from steadfence.readers.fences import read_fence_files

    tracking = load_settings(settings).tracking
    found = read_fence_files(files, tracking.defaults)
    show(review(found, tracking))
    show(_extent(found))
    if found.refused:
        raise UserError("Not every feature can be a fence. Mend or delete those refused above.")


@app.command()
def push(
    files: FilesArgument,
    dry_run: DryRunOption = False,
    prune: Annotated[bool, Option("--prune", help="Also remove the fences that the files lack.")] = False,
    skip_refused: Annotated[
        bool, Option("--skip-refused", help="Push the usable features, even if others are refused.")
    ] = False,
    settings: SettingsOption = None,
) -> None:
    """Add and change the live job's fences, with no restart."""
    from steadfence.editing.remarks import remarks_on
    from steadfence.editing.report import push_lines
    from steadfence.readers.fences import read_fence_files

    loaded = load_settings(settings)
    found = read_fence_files(files, loaded.tracking.defaults)
    for fence, repairs, near_misses in found.fences:
        show(f"repaired   {fence.id}: {repair}" for repair in repairs)
        show(f"near miss  {fence.id}: {key!r} is metadata. Did you mean {name}?" for key, name in near_misses)
    show(f"refused    {refusal.detail}" for refusal in found.refused)
    if found.refused and prune:
        raise UserError(
            "Nothing was pushed, since --prune could remove a fence that is only mistyped. "
            "Mend or delete the features refused above."
        )
    if found.refused and not skip_refused:
        raise UserError("Nothing was pushed. Mend the features refused above, or add --skip-refused.")
    log, schedule = _read_log(loaded)
    schedule.keep_numbers(found)
    show(f"note       {fence.id} {remark}" for fence, _, _ in found.fences for remark in remarks_on(fence))
    steps = schedule.push(found, prune)
    show(push_lines(steps, schedule, {parsed.fence.id for parsed in found.fences}))
    _carry_out(log, schedule, steps, dry_run)


@app.command("list")
def list_fences(settings: SettingsOption = None) -> None:
    """Show the live job's fences, and what is scheduled for them."""
    from steadfence.editing.report import list_lines

    _, schedule = _read_log(load_settings(settings))
    show(list_lines(schedule))


@app.command()
def remove(
    ids: Annotated[list[str], Argument(help="The fences' ids.", show_default=False)],
    at: Annotated[
        str | None, Option(help="When, in ISO 8601 (UTC if it has no zone). By default, now.")
    ] = None,
    dry_run: DryRunOption = False,
    settings: SettingsOption = None,
) -> None:
    """Remove fences from the live job, closing their visits, and cancel their later versions."""
    from steadfence.editing.report import step_lines
    from udfs.fences.errors import SettingError, quoted
    from udfs.fences.properties import checked

    try:
        at_ms = 0 if at is None else checked("effective_at", at)
    except SettingError:
        raise UserError(f"--at cannot be {quoted(at)}. Give a time such as 2030-03-01T08:00:00Z.") from None
    log, schedule = _read_log(load_settings(settings))
    names = list(dict.fromkeys(name.strip() for name in ids))
    if unknown := sorted(set(names) - set(schedule.ids())):
        raise UserError(
            f"There is no fence {', '.join(map(quoted, unknown))}, so nothing was removed. "
            "`steadfence fences list` shows the ids."
        )
    if at is not None and at_ms < schedule.now:
        show([f"{to_iso(at_ms)} has passed, and the past cannot be edited: removing now."])
    steps = [step for name in names for step in schedule.remove(name, at_ms)]
    show(step_lines(steps, schedule))
    _carry_out(log, schedule, steps, dry_run)


def _extent(found: "FenceFile") -> list[str]:
    """Swapped axes often land on the globe, where only the user can tell."""
    boxes = [box for parsed in found.fences for box in parsed.fence.boxes]
    if not boxes:
        return []
    wests, souths, easts, norths = zip(*boxes, strict=True)
    return [
        f"They lie at latitude {min(souths):.2f} to {max(norths):.2f}, longitude {min(wests):.2f} to "
        f"{max(easts):.2f}. If that is the wrong place, check for swapped axes."
    ]


def _read_log(settings: SettingsFile) -> tuple["ConfigLog", "Schedule"]:
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.plan import Schedule

    log = ConfigLog(settings.kafka)
    entries = [entry for entry in log.entries("fence", "settings", "release") if entry.payload != b"{}"]
    # Nothing that is written from here on can start sooner.
    return log, Schedule(entries, log.now() + LEAD_MS, settings.tracking)


def _carry_out(log: "ConfigLog", schedule: "Schedule", steps: list["Step"], dry_run: bool) -> None:
    messages = [step.message for step in steps]
    if dry_run:
        log.checked(messages)
        show(["Dry run: nothing was written."])
    elif not messages:
        time.sleep(max(0, schedule.last_edit_at + LEAD_MS - log.now()) / 1000)  # until it is all in force
        show(["Nothing to write."])
    else:
        in_force_at = log.enact(messages)
        now = any(step.scheduled_at is None for step in steps)
        show([f"In force since {to_iso(in_force_at)}." if now else "Scheduled."])
