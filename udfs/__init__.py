"""The logic. Only `udfs.flink` knows of Flink, and nothing here does I/O."""

import state_schemas.compiled  # noqa: F401 (it must choose before any of the logic is imported)
