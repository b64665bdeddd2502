"""What the commands do on Kafka. The job itself reads and writes through Flink's connector."""
