"""Guards against stale code: a TaskManager keeps the modules that it first imported until it restarts."""

from hashlib import blake2b
from pathlib import Path

STALE_CODE = "This TaskManager holds other Steadfence code than the job was submitted with"


def _digest() -> str:
    root, digest = Path(__file__).resolve().parents[2], blake2b(digest_size=6)
    for package in ("state_schemas", "udfs"):
        for path in sorted((root / package).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


RELEASE = _digest()
"""Names the workers' code as it was when this process imported it."""


def require_release(submitted: str) -> None:
    if submitted != RELEASE:
        raise RuntimeError(f"{STALE_CODE} ({RELEASE}, not {submitted}).")
