"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from job.errors import UserError
from job.live_settings import HistorySettings

SettingsOption = Annotated[
    Path | None, Option("--settings", envvar="STEADFENCE_SETTINGS", help="A TOML file of settings.")
]

DryRunOption = Annotated[bool, Option("--dry-run", help="Show what would change, and write nothing.")]

SkipRefusedOption = Annotated[
    bool, Option("--skip-refused", help="Push the usable rows, even if others are refused.")
]


def _metres(radius_m: float | None) -> float | None:
    if radius_m is not None and not 0 < radius_m <= 10_000_000:
        raise BadParameter("Give a number of metres above 0 and up to 10,000,000.")
    return radius_m


# A command that reads fences from files takes this, and hands it to `read_fence_files`.
RadiusOption = Annotated[
    float | None,
    Option(
        "--radius", metavar="METRES", callback=_metres, help="The radius of fences that are points with none."
    ),
]

FixesArgument = Annotated[
    list[Path], Argument(help="Files or folders of fixes, in any row order.", show_default=False)
]

# A command that judges fixes on embedded Flink takes these three.
ResultsOption = Annotated[Path, Option("--out", help="The folder for the results.", show_default=False)]
ParallelismOption = Annotated[int, Option(min=1, max=64, help="It does not change the results.")]
ReplaceResultsOption = Annotated[
    bool, Option("--overwrite", help="Replace earlier results, and remove their report.")
]

# A command that reads files of fixes takes these four, and hands them to `parse_reading`.
_READING = "Reading the fixes"
MapOption = Annotated[
    list[str] | None,
    Option(
        "--map",
        metavar="COLUMN=NAME",
        help="A column's name in the files, as in lat=Breite or ts=Day+Clock. May be repeated.",
        rich_help_panel=_READING,
    ),
]
SpeedUnitOption = Annotated[
    str | None, Option("--speed-unit", help="m/s, km/h, mph or knots.", rich_help_panel=_READING)
]
TzOption = Annotated[
    str | None,
    Option(
        "--tz",
        help="The zone of times that name none, if not UTC: America/Chicago, +05:30.",
        rich_help_panel=_READING,
    ),
]
DatesOption = Annotated[
    str | None,
    Option("--dates", help="day-first or month-first, for dates like 01/03/2024.", rich_help_panel=_READING),
]
KeepOption = Annotated[
    str | None,
    Option(
        metavar="DAYS", help="How long to keep visits, stops and trips. By default as before, at first 400d."
    ),
]
KeepFixesOption = Annotated[
    str | None,
    Option(
        metavar="DAYS", help="How long to keep the fixes behind them. By default as before, at first 90d."
    ),
]


def kept_as(history: HistorySettings, keep: str | None, keep_fixes: str | None) -> HistorySettings:
    try:
        return HistorySettings(history.folder, keep or history.keep, keep_fixes or history.keep_fixes)
    except ValueError as error:
        name, _, cause = str(error).partition(" ")
        raise UserError(f"--{name.replace('_', '-')} {cause}.") from None
