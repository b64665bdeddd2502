"""Frames and GeoJSON as files. So they are read by the very code that reads a user's files, and mean the same."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas
import pyarrow as pa

from job.errors import UserError


def paths_of(given: Any, name: str, folder: Path) -> list[Path]:
    """`name` is that of the argument. Whatever is not a path is written to a file of that name in the folder."""
    is_geojson_text = name == "fences" and isinstance(given, str) and given.lstrip().startswith("{")
    if given is None or (isinstance(given, str | PathLike) and not is_geojson_text):
        return [Path(given)] if given else []
    if isinstance(given, list | tuple) and given and all(isinstance(one, str | PathLike) for one in given):
        return list(map(Path, given))
    if isinstance(given, pandas.DataFrame) or hasattr(given, "to_arrow"):
        return [_written(given, folder / name)]
    if name != "fences" or not (
        isinstance(given, str | Mapping | list) or hasattr(given, "__geo_interface__")
    ):
        kinds = (
            "a path, GeoJSON or a frame"
            if name == "fences"
            else "a path, or a pandas, Polars or GeoPandas frame"
        )
        raise UserError(f"{name} is a {type(given).__name__}. Give {kinds}.")
    content = {"type": "FeatureCollection", "features": given} if isinstance(given, list) else given
    text = content if isinstance(content, str) else json.dumps(content, default=_as_json)
    (path := folder / "fences.geojson").write_text(text, encoding="utf-8")
    return [path]


def _as_json(value: Any) -> Any:
    """Of a shape, a number of numpy's, or a time."""
    return getattr(value, "__geo_interface__", None) or (
        value.tolist() if hasattr(value, "tolist") else str(value)
    )


def _written(given: Any, stem: Path) -> Path:
    frame = (
        given
        if isinstance(given, pandas.DataFrame)
        else given.to_arrow().to_pandas(types_mapper=pandas.ArrowDtype)
    )
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True).rename(columns=str)
    for name in frame.columns[frame.columns.duplicated()]:
        raise UserError(f"{stem.name} has two columns {name!r}. Remove or rename one of them.")
    if stem.name != "fixes" and not hasattr(type(frame), "crs"):
        frame.to_csv(path := stem.with_suffix(".csv"), index=False)
        return path
    for name in frame.columns[frame.dtypes == "object"]:
        try:
            pa.array(frame[name], from_pandas=True)
        except (pa.ArrowException, OverflowError):  # It mixes types, as a column with one bad cell does.
            frame[name] = frame[name].astype("string")
    frame.to_parquet(path := stem.with_suffix(".parquet"), index=False)
    return path
