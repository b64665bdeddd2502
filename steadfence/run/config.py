"""The config records of a file run: from the user's files, or as an archive logged them."""

from pathlib import Path
from typing import NamedTuple

from job.kafka.logged_config import edits_in, releases_in
from state_schemas.config import Logged, Retune, Roads
from state_schemas.release import VERSION
from state_schemas.settings import Settings
from state_schemas.times import ALWAYS, NEVER
from steadfence.audit.archived_config import read_entries
from steadfence.readers.fences import FenceFile, read_fence_files
from steadfence.readers.links import LinkFile, read_links
from steadfence.readers.roads import read_roads
from steadfence.releases import Releases
from udfs.dropout.tiers.lines import wkb_of


class RunConfig(NamedTuple):
    records: list[Logged]
    """In the order in which the job takes them."""
    fences: FenceFile
    links: LinkFile | None
    notes: list[str]


def from_files(settings: Settings, fences: list[Path], links: Path | None, roads: Path | None) -> RunConfig:
    drawn, linked = read_fence_files(fences, settings.defaults), read_links(links) if links else None
    records: list[Logged] = [Retune(settings), *(parsed.fence for parsed in drawn.fences)]
    notes = []
    if roads:
        found = read_roads(roads)
        notes.append(str(found))
        records.append(Roads(wkb_of(found.lines)))
    records += linked.links if linked else []
    return RunConfig(sorted(records, key=lambda record: record.starts_at), drawn, linked, notes)


def from_archive(path: Path) -> RunConfig:
    entries = read_entries(path)
    notes = [
        f"{term}. This is {VERSION}, so its results may differ from production's."
        for term in Releases(releases_in(entries)).others(ALWAYS, NEVER)
    ]
    return RunConfig(edits_in(entries), FenceFile(), None, notes)
