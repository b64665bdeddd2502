"""The folder `inputs` beside a run's results: what was judged, kept so that it can be shown and explained."""

import shutil
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import msgspec
import pyarrow.parquet as pq

from state_schemas.config import Appointment, Config, Invitation, Link, Listing, Logged, Pause
from state_schemas.config_lines import config_in, config_lines
from state_schemas.fixes import Fix
from state_schemas.release import VERSION, Release
from state_schemas.times import BEGINNING_OF_TIME, NEVER, from_iso, to_iso
from steadfence.releases import Releases
from udfs.fences.catalog import Catalog

FIX_FIELDS = [name for name in Fix.__struct_fields__ if name != "origin"]

_THIS_RELEASE = (Release(VERSION),)


class Inputs:
    def __init__(self, results: Path) -> None:
        self.folder = results / "inputs"
        self.fixes_path = self.folder / "fixes.parquet"
        """`device_id` and `FIX_FIELDS`, with times in epoch milliseconds, in no particular order.
        Once a run has resumed, it is a folder of Parquet files."""
        self.state_path = self.folder / "state.sqlite"
        """What `run --resume` goes on from."""
        self._config_path, self._end_path = self.folder / "config.txt", self.folder / "ends_at.txt"
        self._releases_path = self.folder / "releases.jsonl"
        self.logs = self._config_path, self._releases_path
        """A run that resumes adds to these."""

    def exist(self) -> bool:
        return self.fixes_path.exists() and self._config_path.is_file() and self._end_path.is_file()

    def save(
        self, config: Iterable[Logged], ends_at: int, releases: Iterable[Release] = _THIS_RELEASE
    ) -> None:
        """Links are left out: nothing that reads this folder needs to know who is linked to whom."""
        kept = [edit for edit in config if not isinstance(edit, Link | Invitation | Pause)]
        self.folder.mkdir(exist_ok=True)
        self.state_path.unlink(missing_ok=True)
        if self.fixes_path.is_dir():
            shutil.rmtree(self.fixes_path)
        self._config_path.write_bytes(config_lines(kept))
        self._end_path.write_text(to_iso(ends_at) + "\n")
        self._releases_path.write_bytes(msgspec.json.Encoder().encode_lines(releases))

    @cached_property
    def ends_at(self) -> int:
        """The results are complete up to this receipt time."""
        return from_iso(self._end_path.read_text().strip())

    @cached_property
    def config(self) -> list[Config | Listing | Appointment]:
        records = config_in(self._config_path.read_bytes())
        return [record for record in records if not isinstance(record, Link | Invitation | Pause)]

    @cached_property
    def releases(self) -> Releases:
        """Which decided the results. The first release wrote no such file."""
        lines = self._releases_path.read_bytes() if self._releases_path.exists() else b""
        return Releases(msgspec.json.Decoder(Release).decode_lines(lines))

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.config)

    def fixes_of(self, device_id: str, since: int = BEGINNING_OF_TIME, until: int = NEVER) -> list[Fix]:
        """Those received from `since` to `until`, in order of receipt. Repeats are included."""
        wanted = [("device_id", "=", device_id), ("received_at", ">=", since), ("received_at", "<=", until)]
        table = pq.read_table(self.fixes_path, columns=FIX_FIELDS, filters=wanted)
        ordered = table.sort_by([("received_at", "ascending"), ("ts", "ascending")])
        return [Fix(**row) for row in ordered.to_pylist()]
