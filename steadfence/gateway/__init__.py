"""The HTTP face of a live job. It writes to the input topics, keeps a view of the rest, and decides nothing."""
