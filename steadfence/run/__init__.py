"""A run on files: its config, the job on embedded Flink, the results folder and the summary."""
