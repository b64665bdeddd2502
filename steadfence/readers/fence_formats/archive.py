"""Fences in a KMZ, or in a zip of KML, Shapefiles or GeoPackages. No member's name is used as a path."""

import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from job.errors import UserError
from steadfence.readers.fence_formats.entries import ReadFeature, content_of, require_size
from steadfence.readers.fence_formats.geodata import COMPANIONS, read_geodata
from steadfence.readers.fence_formats.kml import read_kml
from udfs.fences.errors import quoted

MAX_MEMBERS = 10_000
_WANTED = (".kml", *(ending for endings in COMPANIONS.values() for ending in endings))


def read_archive(path: Path) -> Iterator[ReadFeature]:
    members = _members(path)
    by_lower = {name.lower(): content for name, content in members.items()}
    sources = [name for name in members if name.lower().endswith((".kml", *COMPANIONS))]
    if not sources:
        raise UserError(
            f"{path} holds no KML, Shapefile or GeoPackage. Unzip it, and name the file of fences."
        )
    for name in sources:
        stem, _, ending = name.lower().rpartition(".")
        shown = f"{quoted(name)} in {path}"
        if ending == "kml":
            entries = list(read_kml(shown, members[name], members))
        else:
            found = (end for end in COMPANIONS[f".{ending}"] if stem + end in by_lower)
            entries = read_geodata(shown, {end: by_lower[stem + end] for end in found})
        for entry in entries:
            layer = entry.layer
            if len(sources) > 1:
                layer = PurePosixPath(name[: len(stem)], layer).as_posix()
            yield entry._replace(line=None, layer=layer)


def _members(path: Path) -> dict[str, bytes]:
    try:
        with ZipFile(BytesIO(content_of(path))) as archive:
            wanted = [member for member in archive.infolist() if _is_wanted(member)]
            if len(wanted) > MAX_MEMBERS:
                raise UserError(f"{path} holds more than {MAX_MEMBERS:,} files. Merge its layers.")
            require_size(f"{path}, unzipped,", sum(member.file_size for member in wanted))
            return {member.filename: _content(archive, member) for member in wanted}
    except (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError) as error:
        raise UserError(f"{path} cannot be unzipped: {str(error)!r:.200}. Export or zip it again.") from None


def _is_wanted(member: ZipInfo) -> bool:
    """macOS adds a `._` twin of each file."""
    return member.filename.lower().endswith(_WANTED) and not PurePosixPath(member.filename).name.startswith(
        "._"
    )


def _content(archive: ZipFile, member: ZipInfo) -> bytes:
    """Only with these methods, and a size to read, does zipfile stop at the size that a member claims."""
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise BadZipFile("it is compressed with a method other than Deflate")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)
