"""The graph, its sources and sinks, and the command line."""
