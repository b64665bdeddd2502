"""Fixes from the tracks of a GPX file. A point's number stands where a text file has a line."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from xml.parsers.expat import ExpatError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from job.errors import UserError
from steadfence.readers.batches import read_batches
from steadfence.readers.gpx_check import require_gpx
from steadfence.readers.intake import Intake
from steadfence.readers.lines import unpacked
from steadfence.readers.reading import ReadOptions

_COLUMNS = {"time": "ts", "speed": "speed_mps", "course": "heading_deg"}


def read_gpx(path: Path, intake: Intake, reading: ReadOptions) -> list[str]:
    """Gives the track points to `intake`, and says how the file was read."""
    # The format fixes the names and the units, so the options for tables do not apply.
    device = {column: name for column, name in reading.columns.items() if column == "device_id"}
    by_track = device.get("device_id", "").lower() == "track"
    fixed = ReadOptions(device if by_track else {}, zone=reading.zone)
    names = [
        "ts",
        "lat",
        "lon",
        "accuracy_m",
        "speed_mps",
        "heading_deg",
        "valid",
        *(["track"] if by_track else []),
    ]
    before = intake.usable + intake.rejected
    with unpacked(path) as plain, warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # GDAL's, about fields that are not used
        try:
            accuracies = pa.array(np.array(require_gpx(path, plain)), from_pandas=True)
            remarks = read_batches(path, names, lambda _: _points(plain, accuracies, by_track), intake, fixed)
        except (DataSourceError, DataLayerError, ExpatError, OSError, ValueError, LookupError) as error:
            raise UserError(f"Cannot read {path} as GPX: {error}. Export it again.") from None
    if intake.usable + intake.rejected == before:
        raise UserError(f"{path} has no track points. Waypoints and routes are not fixes: export a track.")
    return ["GPX track points", *remarks]


def _points(plain: Path, accuracies: pa.Array, by_track: bool) -> Iterator[pa.RecordBatch]:
    if by_track:
        tracks = pyogrio.read_arrow(plain, layer="tracks", columns=["name"], read_geometry=False)[1]["name"]
    with pyogrio.open_arrow(plain, layer="track_points", use_pyarrow=True, datetime_as_string=True) as opened:
        about, batches = opened
        for batch in batches:
            points = shapely.from_wkb(batch[about["geometry_name"] or "wkb_geometry"].to_numpy(False))
            columns = {
                ours: batch[theirs] if theirs in batch.schema.names else pa.nulls(len(batch))
                for theirs, ours in _COLUMNS.items()
            }
            columns["lat"] = pa.array(shapely.get_y(points), from_pandas=True)
            columns["lon"] = pa.array(shapely.get_x(points), from_pandas=True)
            columns["accuracy_m"], accuracies = accuracies[: len(batch)], accuracies[len(batch) :]
            columns["valid"] = pc.not_equal(batch["fix"], "none")
            if by_track:
                columns["track"] = tracks.take(batch["track_fid"]).combine_chunks()
            yield pa.RecordBatch.from_pydict(columns)
