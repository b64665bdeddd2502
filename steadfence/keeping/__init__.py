"""What outlasts Kafka: the history of visits and stops, and the archive of the fixes that explain them."""
