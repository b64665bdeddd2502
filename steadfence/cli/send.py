"""`steadfence send`: files of fixes to the live job."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from job.errors import UserError
from job.settings import load_settings
from steadfence.cli.options import (
    DatesOption,
    FixesArgument,
    MapOption,
    SettingsOption,
    SpeedUnitOption,
    TzOption,
)
from steadfence.cli.terminal import show
from steadfence.readers.reading import parse_reading


def send(
    fixes: FixesArgument,
    now: Annotated[
        bool, Option("--now", help="Re-date the fixes to begin now, and play them at their own pace.")
    ] = False,
    settings: SettingsOption = None,
    maps: MapOption = None,
    speed_unit: SpeedUnitOption = None,
    tz: TzOption = None,
    dates: DatesOption = None,
) -> None:
    """Send files of fixes to the live job."""
    from steadfence.readers.playlist import playlist_of
    from steadfence.sending import send_fixes

    reading, loaded = parse_reading(maps, speed_unit, tz, dates, not_fixes=[]), load_settings(settings)
    with (
        TemporaryDirectory(prefix="steadfence-") as folder,
        playlist_of(fixes, Path(folder), reading) as found,
    ):
        show(found.notes, err=True)
        if not found.count:
            raise UserError("No fix is usable, so nothing was sent.")
        backlog_s = loaded.tracking.backlog_s
        late = 0 if now else found.count_before(round((time.time() - backlog_s) * 1000))
        too_old = f"over {backlog_s / 3600:g} hours old, and the live job rejects those"
        if late == found.count:
            raise UserError(f"Every fix is {too_old}. Add --now, or judge them with: steadfence run")
        if late:
            show([f"{late:,} of the fixes are {too_old}."], err=True)
        if now:
            show([f"Playing {found.count:,} fixes, which takes {found.length}."], err=True)
        send_fixes(loaded.kafka, found.from_now() if now else found.fixes(), paced=now)
        show([f"Sent {found.count:,} fix{'es' * (found.count != 1)}."])
