"""What `import steadfence` offers. Each heavy module is imported when it is first needed, so that stays quick."""

import warnings
from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack

from steadfence.library.results import Results

if TYPE_CHECKING:
    from pandas import DataFrame

Given: TypeAlias = str | PathLike[str] | Any
"""A path, or a pandas, Polars or GeoPandas frame. Fences may also be GeoJSON, and fixes a list of paths."""


class Options(TypedDict, total=False):
    """Each means what the option of `steadfence run` does."""

    tz: str
    """The zone of times that name none, and of the times that come back."""
    columns: Mapping[str, str]
    """As `--map`: the name in your data of each column that is not recognised, such as `{"lat": "Breite"}`."""
    speed_unit: str
    dates: str
    radius_m: float
    devices: Given
    appointments: Given
    roads: str | PathLike[str]
    settings: str | PathLike[str] | Mapping[str, Any]
    """A TOML file, or its keys, such as `{"defaults": {"policy": "billing"}}`."""


class RejectedRowsWarning(UserWarning):
    """Some fixes or fences could not be used. The results are those of the rest."""


def judge(fixes: Given, fences: Given, **options: Unpack[Options]) -> Results:
    """Judges once, for several tables and for the rows that were rejected. It raises `UserError`."""
    from steadfence.library.judging import results_of

    if unknown := options.keys() - Options.__annotations__:
        raise TypeError(
            f"There is no option {min(unknown)!r}. Use one of: {', '.join(Options.__annotations__)}."
        )
    return results_of(fixes, fences, dict(options))


def visits(fixes: Given, fences: Given, **options: Unpack[Options]) -> "DataFrame":
    """One row for each visit, with the columns of `steadfence visits`."""
    return _warned_of(judge(fixes, fences, **options)).visits()


def stops(fixes: Given, fences: Given = None, **options: Unpack[Options]) -> "DataFrame":
    """One row for each stop, in a fence or not, with the columns of `steadfence stops`."""
    return _warned_of(judge(fixes, fences, **options)).stops()


def trips(fixes: Given, fences: Given = None, **options: Unpack[Options]) -> "DataFrame":
    """One row for each trip from a stop to the next, with the columns of `steadfence trips`."""
    return _warned_of(judge(fixes, fences, **options)).trips()


def events(fixes: Given, fences: Given, **options: Unpack[Options]) -> "DataFrame":
    """One row for each line of `events.jsonl`, provisional events and corrections included."""
    return _warned_of(judge(fixes, fences, **options)).events()


def _warned_of(results: Results) -> Results:
    if results.complaint:
        warning = f"{results.complaint} To see them all: steadfence.judge(...).rejected()"
        warnings.warn(warning, RejectedRowsWarning, stacklevel=3)
    return results
