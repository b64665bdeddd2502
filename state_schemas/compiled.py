"""Has Python import the compiled logic in place of its source, if it was built from that very source.

So an edit never runs stale code: until the next `make setup`, the source runs as it is, with the same results.
`STEADFENCE_UNCOMPILED=1` asks for that too.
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
    """Names the workers' code as it was when this process first asked."""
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
