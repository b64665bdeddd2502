"""A file, which may be gzipped, in blocks of whole lines, with their true numbers."""

import gzip
import json
import os
import shutil
import stat
import unicodedata
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from job.errors import UserError

BLOCK_CHARS = 4 << 20
MAX_LINE_CHARS = 4 << 20


class OtherContent(UserError):
    """A file or a sheet does not hold what is looked for."""


def require_file(path: Path) -> None:
    try:
        mode = path.stat().st_mode
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if stat.S_ISDIR(mode):
        raise UserError(f"{path} is a folder. Name the files that are in it.")
    if not stat.S_ISREG(mode):
        raise UserError(f"{path} is a pipe or a device, which can be read only once. Save it to a file.")


def suffix_of(path: Path) -> str:
    """The suffix that tells the format, in lower case."""
    return _unzipped(path).suffix.lower()


def stem_of(path: Path) -> str:
    """macOS may keep a name's accents apart from their letters, which is not how anyone types them."""
    return unicodedata.normalize("NFC", os.fsencode(_unzipped(path).stem).decode(errors="backslashreplace"))


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if _is_gzip(path) else path


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file: {error}. Fetch it again, or rename it.") from None
    except UnicodeError as error:
        raise OtherContent(f"{path} is not whole text: {error}. Save it again, in UTF-8.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The content under a plain name, for a library that wants to seek or that reads meaning into names."""
    with TemporaryDirectory(prefix="steadfence-") as folder:
        plain = Path(folder, "content" + suffix_of(path))
        with _reading(path):
            if _is_gzip(path):
                with gzip.open(path) as source, plain.open("wb") as target:
                    shutil.copyfileobj(source, target)
            else:
                plain.symlink_to(path.absolute())
        yield plain


def leading_bytes(path: Path, size: int) -> bytes:
    return _first_bytes(path, size).removeprefix(BOM_UTF8)


def _first_bytes(path: Path, size: int) -> bytes:
    with _reading(path), (gzip.open if _is_gzip(path) else open)(path, "rb") as file:
        return bytes(file.read(size))


def blocks(path: Path) -> Iterator[tuple[int, str]]:
    """The number of each block's first line, and its lines joined by line feeds.

    Bytes that are not UTF-8 come through as lone surrogates, so that they cost only their own row.
    """
    number = 1
    opener = gzip.open if _is_gzip(path) else open
    encoding = json.detect_encoding(_first_bytes(path, 4))  # Excel's "Unicode text" is UTF-16
    with _reading(path), opener(path, "rt", encoding=encoding, errors="surrogateescape") as file:
        while block := file.read(BLOCK_CHARS):
            block = (block + file.readline(MAX_LINE_CHARS + 1)).removesuffix("\n")
            last = number + block.count("\n")
            if len(block) - block.rfind("\n") - 1 > MAX_LINE_CHARS:
                raise UserError(
                    f"{path}:{last} is longer than {MAX_LINE_CHARS:,} characters. Write one record a line."
                )
            yield number, block
            number = last + 1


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
