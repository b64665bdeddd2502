"""`flink run -pym job`."""

from steadfence.cli.flink_run import main

main()
