"""Fixes from JSON Lines. Each line is a message, read by the same code as a live one."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from job.errors import UserError
from job.readers.intake import Intake
from job.readers.lines import as_bytes, numbered_lines
from job.readers.spelling import FileSpelling
from udfs.admission.messages import fields_of, split_message
from udfs.admission.rules import REQUIRED
from udfs.admission.values import Refusal

_SUFFIXES = (".jsonl", ".ndjson", ".json")


def is_json_lines(path: Path) -> bool:
    first = next((text.lstrip() for _, text in islice(numbered_lines(path), 100) if text.strip()), "")
    return path.suffix.lower() in _SUFFIXES or first.startswith(("{", "[{"))


def read_json_lines(path: Path, intake: Intake) -> list[str]:
    """Gives the file's records to `intake`, and says how it was read."""
    _require_keys(path)
    spelling = FileSpelling(path, lambda: _times(path))
    for line, text in numbered_lines(path):
        if not text or text.isspace():
            continue
        message = as_bytes(text)
        try:
            records = split_message(message)
        except Refusal as refusal:
            intake.reject(line, message, refusal)
            continue
        for record, value in records:
            try:
                intake.offer(line, record, fields_of(value), spelling)
            except Refusal as refusal:
                intake.reject(line, record, refusal)
    return ["JSON Lines", *spelling.remarks]


def _require_keys(path: Path) -> None:
    missing, objects = set(REQUIRED), False
    for _, fields in _objects(path):
        missing, objects = missing - fields.keys(), True
        if not missing:
            return
    absent = ", ".join(key for key in REQUIRED if key in missing)
    fault = f"no object has the key {absent}" if objects else "no line is a JSON object in UTF-8, up to 1 MiB"
    raise UserError(f"{path}: {fault}. Write one object a line, with the keys {', '.join(REQUIRED)}.")


def _objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, text in numbered_lines(path):
        with suppress(Refusal):
            for _, value in split_message(as_bytes(text)):
                with suppress(Refusal):
                    yield line, fields_of(value)


def _times(path: Path) -> Iterator[tuple[int, str]]:
    for line, fields in _objects(path):
        yield from ((line, fields[key]) for key in ("ts", "received_at") if type(fields.get(key)) is str)
