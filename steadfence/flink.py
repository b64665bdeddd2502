"""The job's graph as a step in a PyFlink job of your own. See docs/guides/library.md."""

from job.user_graph import geofence

__all__ = ["geofence"]
