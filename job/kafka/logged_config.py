"""The config topic's records as a job takes them."""

from collections.abc import Iterable, Iterator

from job.kafka.config_log import Entry
from state_schemas.config import Logged
from state_schemas.outputs import Rejected
from state_schemas.release import Release
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.config.messages import at_offset, decode_config, decode_release
from udfs.fences.formats import Formats


def formats_in(entries: Iterable[Entry]) -> Formats:
    return Formats((entry.offset, release) for entry in entries for release in releases_in([entry]))


def decoded(entries: Iterable[Entry], formats: Formats | None = None) -> Iterator[tuple[Entry, Logged]]:
    """What the job takes from each entry. For a part of the log, give the `formats` of the whole."""
    entries = list(entries)
    formats = formats or formats_in(entries)
    for entry in entries:
        for edit in decode_config(
            entry.payload, entry.logged_at, "", formats.of(entry.offset, entry.payload)
        ):
            if not isinstance(edit, Rejected):
                yield entry, at_offset(edit, entry.offset)


def edits_in(entries: Iterable[Entry], formats: Formats | None = None) -> list[Logged]:
    return [edit for _, edit in decoded(entries, formats)]


def releases_in(entries: Iterable[Entry]) -> list[Release]:
    return [found for entry in entries if (found := decode_release(entry.payload, entry.logged_at))]


def own_ids_since(releases: Iterable[Release]) -> int:
    """Since when a person's token has sent under ids that begin with the person's. Before 0.3.0 it chose any."""
    since = BEGINNING_OF_TIME
    for release in releases:
        if release.version.startswith(("0.1.", "0.2.")):
            since = NEVER
        elif since == NEVER:
            since = release.logged_at or NEVER
    return since
