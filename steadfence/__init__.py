"""Geofence events that a person would agree happened. See docs/guides/library.md.

    visits = steadfence.visits(fixes, fences)

The subpackages are what people run around the job: the command line, readers, audit, watch and the gateway.
"""

from job.errors import UserError
from steadfence.library import RejectedRowsWarning, events, judge, stops, trips, visits
from steadfence.library.results import Results

__all__ = ["RejectedRowsWarning", "Results", "UserError", "events", "judge", "stops", "trips", "visits"]
