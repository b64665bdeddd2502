"""A text file in blocks of whole lines, with their true numbers."""

import stat
from collections.abc import Iterator
from pathlib import Path

from job.errors import UserError

BLOCK_CHARS = 4 << 20
MAX_LINE_CHARS = 4 << 20


def require_file(path: Path) -> None:
    try:
        mode = path.stat().st_mode
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if stat.S_ISDIR(mode):
        raise UserError(f"{path} is a folder. Name the files that are in it.")
    if not stat.S_ISREG(mode):
        raise UserError(f"{path} is a pipe or a device, which can be read only once. Save it to a file.")


def blocks(path: Path) -> Iterator[tuple[int, str]]:
    """The number of each block's first line, and its lines joined by line feeds.

    Bytes that are not UTF-8 come through as lone surrogates, so that they cost only their own row.
    """
    number = 1
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            while block := file.read(BLOCK_CHARS):
                block = (block + file.readline(MAX_LINE_CHARS + 1)).removesuffix("\n")
                last = number + block.count("\n")
                if len(block) - block.rfind("\n") - 1 > MAX_LINE_CHARS:
                    raise UserError(
                        f"{path}:{last} is longer than {MAX_LINE_CHARS:,} characters. Write one record a line."
                    )
                yield number, block
                number = last + 1
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    for first, block in blocks(path):
        yield from enumerate(block.split("\n"), first)


def as_bytes(text: str) -> bytes:
    """The bytes that were in the file."""
    return text.encode(errors="surrogateescape")


def is_utf8(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
