"""A Flink cluster: how to make one, and how to ask it about the live job."""
