"""What `visits` and `explain` share: a folder to read, a time zone, and a file to write."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from job.errors import UserError
from job.settings import load_settings
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from steadfence.drafts import drafts_for

if TYPE_CHECKING:
    from steadfence.tables.period import Period

FolderArgument = Annotated[
    Path | None,
    Argument(metavar="[DIR]", help="The results of a run or replay. Without it, the live job's history."),
]
ZoneOption = Annotated[str, Option("--tz", help="The time zone, such as Europe/Berlin or +05:30.")]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")]


@contextmanager
def results_in(
    folder: Path | None,
    settings: Path | None,
    period: "Period | None" = None,
    device_ids: Collection[str] | None = None,
    wanted: str | None = None,
    is_question: bool = False,
    person_id: str | None = None,
) -> Iterator[Path]:
    """The folder that was given, or else a passing copy of what is needed from the live job's history and topics."""
    if folder:
        yield folder
        return
    from steadfence.audit.export import export
    from steadfence.keeping.published import Scope

    loaded, (since, until, _) = load_settings(settings), period or (BEGINNING_OF_TIME, NEVER, False)
    with TemporaryDirectory(prefix="steadfence-") as scratch:
        scope = Scope(since, until, device_ids)
        export(loaded.kafka, Path(scratch), scope, wanted, is_question, person_id, loaded.history_folder)
        yield Path(scratch)


@contextmanager
def draft_of(path: Path, overwrite: bool) -> Iterator[Path]:
    """A place to write, which becomes `path` only once it is whole."""
    try:
        if path.exists() and not path.is_file():
            raise UserError(f"Cannot write {path}: it is not a plain file. Choose another name.")
        if path.exists() and not overwrite:
            raise UserError(f"{path} already exists. Choose another name, or add --overwrite.")
        with drafts_for(path.parent) as drafts:
            yield drafts / path.name
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


def moment_in(option: str, text: str, zone: tzinfo) -> int:
    from steadfence.tables.period import local, moment_of

    try:
        local(moment := moment_of(text, zone), zone)
    except ValueError as error:
        raise UserError(f"{option} {text!r} {error}.") from None
    except OverflowError:
        raise UserError(f"{option} {text!r} is off the calendar.") from None
    return moment


FromOption = Annotated[str | None, Option("--from", help="The period's first day, or a time.")]
ToOption = Annotated[str | None, Option("--to", help="The first day after the period, or a time.")]
DevicesOption = Annotated[list[str] | None, Option(help="Only this device. Repeat it for several.")]


def period_of(start: str | None, end: str | None, zone: tzinfo, split: bool = False) -> "Period":
    from steadfence.tables.period import Period

    period = Period(
        BEGINNING_OF_TIME if start is None else moment_in("--from", start, zone),
        NEVER if end is None else moment_in("--to", end, zone),
        split,
    )
    if period.end <= period.start:
        raise UserError(
            "--to must be later than --from. The period stops short of it: for one day, give the next."
        )
    return period
