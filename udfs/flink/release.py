"""Starts a worker on a TaskManager, and refuses if the TaskManager has different code.

A TaskManager keeps the Python modules that it first imported, so they can be older than the submitted job.
"""

from collections.abc import Callable
from typing import Any

from state_schemas.compiled import source_digest

STALE_CODE = "This TaskManager holds other Steadfence code than the job was submitted with"


class Recipe:
    """What the client pickles into the job. The worker gets Java's state and metrics, and then these arguments."""

    def __init__(self, kind: Callable[..., Any], *arguments: object) -> None:
        self._kind, self._arguments, self._release = kind, arguments, source_digest()

    def start(self, java: Any, group: Any) -> Any:
        if self._release != source_digest():
            raise RuntimeError(f"{STALE_CODE} ({source_digest()}, not {self._release}).")
        return self._kind(java, group, *self._arguments)


# Cache the digest now, so that it describes the imported code even if the files are edited later.
source_digest()
