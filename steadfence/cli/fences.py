"""`steadfence fences`: check a file of fences, and edit those of the live job.

The commands import what they need, since numpy, shapely and pyproj would slow the start of every other.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from job.errors import UserError
from job.settings import load_settings
from state_schemas.times import to_iso
from steadfence.cli.options import DryRunOption, RadiusOption, SettingsOption
from steadfence.cli.row_edits import typed_id
from steadfence.cli.terminal import show

if TYPE_CHECKING:
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.fence_edits import FencePlan
    from steadfence.readers.fences import FenceFile

app = typer.Typer(help="Work with fences.", no_args_is_help=True)

FilesArgument = Annotated[
    list[Path],
    Argument(
        help="Fences in GeoJSON, KML, KMZ, Shapefile, GeoPackage, GeoParquet, CSV or YAML.",
        show_default=False,
    ),
]
OwnerOption = Annotated[str | None, Option(metavar="ID", help="The fences are this person's private places.")]


@app.command()
def check(
    files: FilesArgument,
    owner: OwnerOption = None,
    radius_m: RadiusOption = None,
    settings: SettingsOption = None,
) -> None:
    """Show how each fence will behave, and what is wrong with it."""
    from steadfence.editing.review import review
    from steadfence.readers.fences import read_fence_files

    tracking = load_settings(settings).tracking
    found = read_fence_files(files, tracking.defaults, _owner(owner), radius_m)
    show(review(found, tracking))
    show(_extent(found))
    if found.refused:
        raise UserError("Not every feature can be a fence. Mend or delete those refused above.")


@app.command()
def push(
    files: FilesArgument,
    owner: OwnerOption = None,
    radius_m: RadiusOption = None,
    dry_run: DryRunOption = False,
    prune: Annotated[
        bool,
        Option("--prune", help="Also remove what the files lack, of shared fences or of the owners in them."),
    ] = False,
    skip_refused: Annotated[
        bool, Option("--skip-refused", help="Push the usable features, even if others are refused.")
    ] = False,
    settings: SettingsOption = None,
) -> None:
    """Add and change the live job's fences and private places, with no restart."""
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.fence_edits import lone_place, plan_push
    from steadfence.editing.remarks import name_of
    from steadfence.editing.report import abridged, push_lines, push_notes, reading_notes
    from steadfence.readers.fences import read_fence_files

    loaded = load_settings(settings)
    found = read_fence_files(files, loaded.tracking.defaults, _owner(owner), radius_m)
    show(abridged(reading_notes(found)))
    show(abridged(f"refused    {refusal.detail}" for refusal in found.refused))
    if found.refused and prune:
        raise UserError(
            "Nothing was pushed, since --prune could remove a fence that is only mistyped. "
            "Mend or delete the features refused above."
        )
    if found.refused and not skip_refused:
        raise UserError("Nothing was pushed. Mend the features refused above, or add --skip-refused.")
    log = ConfigLog(loaded.kafka)
    if not (prune or dry_run) and (message := lone_place(log, found)):
        show(abridged(push_notes(found)))
        show(
            [
                f"{name_of(found.fences[0].fence.key)} is pushed, and takes effect at {to_iso(log.append([message]))}."
            ]
        )
        return
    plan = plan_push(log, loaded.tracking, found, prune)
    show(abridged(push_notes(found, plan.schedule)))
    show(push_lines(plan.steps, plan.schedule, {parsed.fence.key for parsed in found.fences}))
    _carry_out(log, plan, dry_run)


@app.command("list")
def list_fences(
    owner: OwnerOption = None,
    everything: Annotated[
        bool, Option("--all", help="The shared fences and everyone's private places.")
    ] = False,
    settings: SettingsOption = None,
) -> None:
    """Show the live job's shared fences, and what is scheduled for them, or else private places."""
    from job.kafka.config_keys import PLACE
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.fence_edits import read_schedule
    from steadfence.editing.report import list_lines

    loaded, owner = load_settings(settings), _owner(owner)
    log = ConfigLog(loaded.kafka)
    if everything:
        show(list_lines(read_schedule(log, loaded.tracking, (), PLACE)))
    else:
        show(list_lines(read_schedule(log, loaded.tracking, [owner] if owner else []), [owner]))


@app.command()
def remove(
    ids: Annotated[list[str], Argument(help="The fences' ids.", show_default=False)],
    owner: OwnerOption = None,
    at: Annotated[
        str | None, Option(help="When, in ISO 8601 (UTC if it has no zone). By default, now.")
    ] = None,
    dry_run: DryRunOption = False,
    settings: SettingsOption = None,
) -> None:
    """Remove fences from the live job, closing their visits, and cancel their later versions."""
    from job.kafka.config_log import ConfigLog
    from steadfence.editing.fence_edits import plan_removal
    from steadfence.editing.report import step_lines, summarised
    from udfs.fences.errors import SettingError, quoted
    from udfs.fences.properties import checked

    try:
        at_ms = 0 if at is None else checked("effective_at", at)
    except SettingError:
        raise UserError(f"--at cannot be {quoted(at)}. Give a time such as 2030-03-01T08:00:00Z.") from None
    loaded = load_settings(settings)
    log = ConfigLog(loaded.kafka)
    plan = plan_removal(log, loaded.tracking, [name.strip() for name in ids], _owner(owner), at_ms)
    if at is not None and at_ms < plan.schedule.now:
        show([f"{to_iso(at_ms)} has passed, and the past cannot be edited: removing now."])
    show(summarised(step_lines(plan.steps, plan.schedule)))
    _carry_out(log, plan, dry_run)


def _owner(typed: str | None) -> str | None:
    return None if typed is None else typed_id("owner", typed)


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


def _carry_out(log: "ConfigLog", plan: "FencePlan", dry_run: bool) -> None:
    if dry_run:
        log.checked(plan.messages)
        show(["Dry run: nothing was written."])
    elif not plan.steps:
        log.wait()
        show(["Nothing to write."])
    else:
        in_force_at = log.enact(plan.messages)
        now = any(step.scheduled_at is None for step in plan.steps)
        show([f"In force since {to_iso(in_force_at)}." if now else "Scheduled."])
