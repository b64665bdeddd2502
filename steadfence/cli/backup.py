"""`steadfence backup` and `restore`: all that `up` keeps, as one file."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from job.errors import UserError
from job.running import running_settings
from steadfence.cli.audit_options import OverwriteOption, draft_of
from steadfence.cli.terminal import show

FileArgument = Annotated[Path, Argument(help="The backup, which is a zip file.", show_default=False)]


def backup(
    file: FileArgument,
    data: Annotated[
        Path | None,
        Option(help="The folder of `up`. By default that of the one that is running, or else the usual."),
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Copy all that `up` keeps into one file, whether it is running or not."""
    from steadfence.keeping.state import spelled
    from steadfence.up.backing_up import back_up
    from steadfence.up.folder import usual_folder

    folders = [data] if data else [path.parent for path in running_settings()] or [usual_folder(demo=False)]
    if len(folders) > 1:
        raise UserError(
            f"More than one `steadfence up` is running. Choose with --data {' or '.join(map(str, folders))}"
        )
    with draft_of(file, overwrite) as draft:
        manifest = back_up(folders[0], draft)
    show(
        [
            f"Wrote {file} ({spelled(file.stat().st_size)}), with all that {folders[0]} held at {manifest.taken_at}.",
            "It holds the administrator's token and people's positions, so keep it as safe as the folder itself.",
        ]
    )


def restore(
    file: FileArgument,
    data: Annotated[
        Path | None, Option(help="The folder to restore to. By default, the usual one of `up`.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace all that the folder holds.")] = False,
) -> None:
    """Unpack a backup into a folder for `up`. A damaged one is refused before anything is changed."""
    from steadfence.up import restoring
    from steadfence.up.folder import usual_folder

    manifest = restoring.restore(file, data or usual_folder(demo=False), overwrite)
    option = f" --data {shlex.quote(str(data))}" if data else ""
    show(
        [
            f"Restored all that there was at {manifest.taken_at}. Repeat any `forget` that was made since then.",
            f"Start it with: steadfence up{option}",
        ]
    )
