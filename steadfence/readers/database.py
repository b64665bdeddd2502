"""DuckDB as the place to sort more rows than fit in memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from job.errors import UserError

MEMORY_LIMIT_MB = 384
# Each thread needs its own share of the memory, so more of them would make a large sort fail.
_MAX_THREADS = 4


@contextmanager
def scratch_database(folder: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """An empty database that spills under `folder`, downloads nothing and leaves nothing behind."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (
            TemporaryDirectory(dir=folder, prefix=".spill-") as spill,
            duckdb.connect(
                config={
                    "temp_directory": spill,
                    "memory_limit": f"{MEMORY_LIMIT_MB}MB",
                    "threads": min(_MAX_THREADS, os.cpu_count() or 1),
                    "autoinstall_known_extensions": False,
                    "autoload_known_extensions": False,
                }
            ) as database,
        ):
            database.execute("SET enable_progress_bar = false")
            yield database
    except (OSError, duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise UserError(f"Cannot work in {folder}: {error}. Check its free space and permissions.") from None
