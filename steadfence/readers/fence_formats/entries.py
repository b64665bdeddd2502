"""What every format's reader gives, and the limit on what it takes."""

from pathlib import Path
from typing import Any, NamedTuple

from job.errors import UserError

MAX_FILE_BYTES = 256 * 2**20


class ReadFeature(NamedTuple):
    feature: Any
    line: int | None = None
    layer: str = ""
    fault: str | None = None
    """Why it could not be made into a Feature. `feature` then holds what there was."""


def feature_of(geometry: object, properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def content_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path of the fences.") from None
    require_size(str(path), len(content))
    return content


def require_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UserError(f"{name} is over {MAX_FILE_BYTES // 2**20} MB. Simplify its shapes.")
