"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

SettingsOption = Annotated[
    Path | None, Option("--settings", envvar="STEADFENCE_SETTINGS", help="A TOML file of settings.")
]

DryRunOption = Annotated[bool, Option("--dry-run", help="Show what would change, and write nothing.")]
