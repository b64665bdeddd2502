"""Files of fixes, checked and put in order before Flink starts."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from job.readers.database import scratch_database
from job.readers.delimited import read_delimited
from job.readers.deliveries import write_deliveries
from job.readers.intake import Intake
from job.readers.json_lines import is_json_lines, read_json_lines
from job.readers.lines import require_file
from udfs.admission.messages import as_text
from workbench.inputs import FIX_FIELDS


@dataclass(frozen=True)
class Staged:
    deliveries: Path
    """Lines of `<event time in ms><tab><Delivery as JSON>`, with event times that never decrease."""
    fixes: Path
    """The usable fixes again, as `Inputs` keeps them."""
    rejected: Path
    """JSON Lines of `Rejected`."""
    rows: int
    """The usable rows and the rejected ones. Titles, headers and empty rows do not count."""
    usable: int
    devices: int
    first_received_at: int
    last_received_at: int
    """Both are 0 when nothing is usable."""
    notes: list[str]
    """How each file was read. They quote the files, so print them as plain text."""


def stage_fixes(paths: list[Path], folder: Path, now_ms: int) -> Staged:
    for path in paths:
        require_file(path)
    deliveries, rejected = folder / "deliveries.tsv", folder / "rejected.jsonl"
    fixes, notes = folder / "fixes.parquet", []
    with scratch_database(folder) as database, rejected.open("wb") as rejections:
        intake = Intake(database, rejections, now_ms)
        for path, name in zip(paths, _short_names(paths), strict=True):
            intake.begin(name)
            if is_json_lines(path):
                remarks = read_json_lines(path, intake)
            else:
                remarks = read_delimited(path, database, intake)
            notes.append(f"{name}: {'; '.join(remarks)}")
        intake.flush()
        [(devices, first, last)] = database.execute(
            "SELECT count(DISTINCT device_id), coalesce(min(received_at), 0), coalesce(max(received_at), 0) "
            "FROM fixes"
        ).fetchall()
        write_deliveries(database, intake.names, last, deliveries)
        database.table("fixes").select("device_id", *(f'"{name}"' for name in FIX_FIELDS)).to_parquet(str(fixes))
    rows = intake.usable + intake.rejected
    return Staged(deliveries, fixes, rejected, rows, intake.usable, devices, first, last, notes)


def _short_names(paths: list[Path]) -> list[str]:
    """Each file's name, with only as many of its folders as tell it from the others."""
    places = [path.absolute().parts for path in paths]
    endings = Counter(parts[first:] for parts in set(places) for first in range(len(parts)))
    shortest = (
        next(parts[first:] for first in reversed(range(len(parts))) if endings[parts[first:]] == 1)
        for parts in places
    )
    return [as_text(os.fsencode(Path(*parts))) for parts in shortest]
