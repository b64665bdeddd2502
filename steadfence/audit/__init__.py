"""Going back over what the live job did. Nothing here writes to Kafka or talks to the cluster."""
