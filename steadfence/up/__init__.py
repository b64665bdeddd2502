"""Everything that a live job needs, on one machine: Kafka, Flink, the job, `watch` and the gateway."""
