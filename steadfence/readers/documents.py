"""A file that is one JSON document, indented or not, and the records that it wraps."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from job.errors import UserError
from steadfence.readers.lines import OtherContent, leading_bytes
from udfs.admission.nesting import MAX_NESTING

MAX_DOCUMENT_BYTES = 256 * 2**20
MAX_WRAPPERS = 8
_TOP_BYTES = 2 * 2**20
_MAX_RECORD_BYTES = 2**20
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_raw = msgspec.json.Decoder(msgspec.Raw).decode
_LIST_OF_OBJECTS = re.compile(rb"\[\s*\{").search


def document_in(path: Path) -> msgspec.Raw | None:
    """None for JSON Lines, of which any may be spoilt."""
    lines = leading_bytes(path, _TOP_BYTES).strip().splitlines()[:100]
    if lines and lines[0].startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise OtherContent(f"{path} is UTF-16 text. Save it in UTF-8.")
    if not lines or not lines[0].startswith((b"{", b"[")) or (len(lines) > 1 and _is_json(lines[0])):
        return None
    content = leading_bytes(path, MAX_DOCUMENT_BYTES + 1)
    try:
        if len(content) <= MAX_DOCUMENT_BYTES:
            return _raw(content)
        fault = f"is a JSON document of over {MAX_DOCUMENT_BYTES // 2**20} MB. Split it"
    except RecursionError:
        fault = f"is nested more than {MAX_NESTING} deep. Flatten it"
    except ValueError as error:
        fault = f"is not valid JSON: {error}. Mend it"
    listed = lines[0].rstrip().endswith(b"[") and lines[1:2] and lines[1].rstrip().endswith(b",")
    if not listed and any(line.startswith((b"{", b"[")) and _is_json(line) for line in lines):
        return None
    if not listed and len(content) > _TOP_BYTES and _is_json(content.partition(b"\n")[0]):
        return None
    kind = OtherContent if len(content) < _TOP_BYTES and b"lat" not in content.lower() else UserError
    raise kind(f"{path} {fault}, or write one object a line.")


def _is_json(text: bytes) -> bool:
    try:
        _raw(text)
    except (ValueError, RecursionError):
        return False
    return True


def records_in(
    path: Path, document: msgspec.Raw, is_record: Callable[[dict[str, Any]], bool], telling: re.Pattern[bytes]
) -> Iterator[tuple[bytes, dict[str, Any]]]:
    """The text of each record, and what its wrappers say beside it.

    Of a wrapper's several lists, those are read in which `telling` is found, if it is in any.
    """

    def walk(raw: Any, around: dict[str, Any], depth: int) -> Iterator[tuple[bytes, dict[str, Any]]]:
        opening = bytes(memoryview(raw)[:1])
        if depth > MAX_WRAPPERS:
            raise UserError(f"{path} has its records more than {MAX_WRAPPERS} levels down. Flatten it.")
        if opening == b"[" and (depth == 0 or _LIST_OF_OBJECTS(raw)):
            for item in _items(raw):
                yield from walk(item, around, depth + 1)
            return
        if opening != b"{" or not _LIST_OF_OBJECTS(raw) or ((value := _small(raw)) and is_record(value)):
            yield bytes(raw), around
            return
        members = _members(raw)
        inner = {
            key: member
            for key, member in members.items()
            if _LIST_OF_OBJECTS(member) and bytes(memoryview(member)[:1]) in b"[{"
        }
        if not inner:
            yield bytes(raw), around
            return
        beside = around | {key: _small(member) for key, member in members.items() if key not in inner}
        for key in [key for key, member in inner.items() if telling.search(member)] or inner:
            yield from walk(inner[key], beside | {"key": key} if len(inner) > 1 else beside, depth + 1)

    try:
        yield from walk(document, {}, 0)
    except (ValueError, RecursionError) as error:
        raise UserError(f"Cannot read {path} as JSON in UTF-8: {error}. Export it again.") from None


def _small(raw: msgspec.Raw) -> Any:
    try:
        return msgspec.json.decode(raw) if len(raw) <= _MAX_RECORD_BYTES else None
    except ValueError:
        return None
