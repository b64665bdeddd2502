"""The files of fixes among what the user names."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

from job.errors import UserError
from steadfence.inputs import Inputs
from steadfence.readers.lines import require_file, suffix_of

PARQUET_SUFFIXES = (".parquet", ".pq", ".geoparquet")
VAGUE_SUFFIXES = (".txt", ".log", ".json", ".geojson", ".xlsx", ".xlsm")
"""In a folder, such a file may as well be a note or a program's settings."""
_SUFFIXES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".rec", ".gpx", ".nmea", ".nma", *PARQUET_SUFFIXES)


class Found(NamedTuple):
    files: list[Path]
    passed_over: list[Path]


def find_files(paths: list[Path], not_fixes: tuple[Path, ...]) -> Found:
    found, others = Found([], []), {os.path.realpath(path) for path in not_fixes}
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where it may not look)
            require_file(path)
            found.files.append(path)
            continue
        before = len(found.files)
        for file in _inside(path, others):
            known = suffix_of(file) in _SUFFIXES + VAGUE_SUFFIXES and file.is_file()
            (found.files if known else found.passed_over).append(file)
        if len(found.files) == before:
            raise UserError(f"{path} holds no file of fixes. Their names end in {', '.join(_SUFFIXES)}.")
    return found


def _inside(top: Path, others: set[str]) -> Iterator[Path]:
    for folder, folders, names in os.walk(top, onerror=_unreadable):
        if Inputs(Path(folder)).exist():
            # Events have a device, a time and a position too, so earlier results would pass for fixes.
            if Path(folder) == top:
                raise UserError(f"{top} holds a run's results. Name the files of fixes one by one.")
            folders.clear()
            continue
        yield from (Path(folder, name) for name in folders if Path(folder, name).is_symlink())
        folders[:] = _wanted(folder, folders, others)
        yield from (Path(folder, name) for name in _wanted(folder, names, others))


def _wanted(folder: str, names: list[str], others: set[str]) -> list[str]:
    shown = (name for name in sorted(names) if not name.startswith((".", "~$")))
    return [name for name in shown if os.path.realpath(Path(folder, name)) not in others]


def _unreadable(error: OSError) -> NoReturn:
    raise UserError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.")
