"""The logic. Only `udfs.flink` knows of Flink, and nothing here does I/O."""
