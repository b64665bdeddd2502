"""Makes Python import the compiled modules instead of the source, but only if they were built from this exact source.

So stale code never runs after an edit. Until the next `make setup`, the source runs uncompiled, with the same results.
Set `STEADFENCE_UNCOMPILED=1` to run uncompiled in any case.
"""

import os
import sys
from functools import cache
from hashlib import blake2b
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("state_schemas", "udfs")
"""All that Flink's workers import."""
FOLDER = ROOT / "state_schemas/_compiled"
LABEL = FOLDER / "built-from.txt"


@cache
def source_digest() -> str:
    """A hash of the workers' source code, computed once for each process."""
    digest = blake2b(digest_size=6)
    for package in PACKAGES:
        for path in sorted((ROOT / package).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def label() -> str:
    return source_digest() + EXTENSION_SUFFIXES[0]


class _Finder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        file = FOLDER / (name + EXTENSION_SUFFIXES[0])
        return spec_from_file_location(name, file) if name.startswith(PACKAGES) and file.exists() else None


IS_COMPILED = not os.environ.get("STEADFENCE_UNCOMPILED") and LABEL.exists() and LABEL.read_text() == label()
if IS_COMPILED:
    sys.meta_path.insert(0, _Finder)
