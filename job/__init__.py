"""The Flink job: its graphs, its settings, Kafka and the cluster."""
