"""`steadfence settings`: retune the live job."""

import typer

from job.errors import UserError
from job.settings import load_settings
from state_schemas.settings import Settings
from steadfence.cli.options import DryRunOption, SettingsOption
from steadfence.cli.terminal import show

app = typer.Typer(help="Work with the live job's settings.", no_args_is_help=True)


@app.command()
def push(dry_run: DryRunOption = False, settings: SettingsOption = None) -> None:
    """Put the file's job-wide settings and fence defaults in force, with no restart."""
    from job.kafka.config_log import ConfigLog, latest_settings, push_settings
    from steadfence.editing.report import settings_changes

    if settings is None:
        raise UserError("Name the file to push, with --settings or STEADFENCE_SETTINGS.")
    loaded = load_settings(settings)
    latest = latest_settings(ConfigLog(loaded.kafka))
    show(settings_changes(latest.settings if latest else Settings(), loaded.tracking))
    if dry_run:
        show(["Dry run: nothing was written."])
    else:
        show(["In force." if push_settings(loaded.kafka, loaded.tracking) else "Nothing to write."])
