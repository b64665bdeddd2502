"""`steadfence rejudge`: put the past right."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer
from typer import Option

from job.errors import UserError
from job.settings import load_settings
from steadfence.cli.audit_options import DevicesOption, FolderArgument, ZoneOption, moment_in
from steadfence.cli.options import RadiusOption, SettingsOption
from steadfence.cli.terminal import show
from steadfence.zones import zone_of


def rejudge(
    since: Annotated[str, Option(help="The first day, or a time.", show_default=False)],
    folder: FolderArgument = None,
    fence: Annotated[
        list[str] | None,
        Option(help="Only this fence, or one person's place: 'home (ann)'. Repeat it for several."),
    ] = None,
    device: DevicesOption = None,
    fences: Annotated[
        list[Path] | None, Option(help="With a folder: a file of new or redrawn fences. May be repeated.")
    ] = None,
    radius_m: RadiusOption = None,
    apply: Annotated[bool, Option("--apply", help="Make the new visits replace the earlier ones.")] = False,
    tz: ZoneOption = "UTC",
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    settings: SettingsOption = None,
) -> None:
    """Judge the kept fixes again with today's fences, late ones included, and show what would change."""
    from steadfence.readers.fences import read_fence_files
    from steadfence.rejudge.asking import Asked, of_a_folder, of_the_live_job
    from steadfence.rejudge.words import lines_of, notes_of
    from steadfence.tables.folder import Folder

    zone = zone_of(tz)
    asked = Asked(moment_in("--since", since, zone), fence or (), device or (), apply)
    if folder:
        results = Folder(folder)
        drawn = read_fence_files(
            fences or [], results.settings_at(results.ends_at).defaults, radius_m=radius_m
        )
        for refusal in drawn.refused:
            raise UserError(f"Nothing was judged. Mend or delete this fence: {refusal.detail}")
        answer = of_a_folder(folder, asked, [parsed.fence for parsed in drawn.fences])
    elif fences:
        raise UserError("--fences goes with a folder. For the live job, run `steadfence fences push` first.")
    else:
        loaded = load_settings(settings)
        answer = of_the_live_job(loaded.kafka, loaded.history_folder, asked)
    if as_json:
        figures = {
            name: getattr(answer, name)
            for name in ("devices", "fixes", "late_fixes", "stops_changed", "changes")
        }
        typer.echo(msgspec.json.encode({"applied": apply, **figures, "notes": notes_of(answer)}))
    else:
        show(lines_of(answer, zone, apply))
        show(["Nothing was changed. Add --apply to make it so."] * bool(answer.records and not apply))
