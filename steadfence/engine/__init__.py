"""The job's own operators, run in this process with no Flink."""
