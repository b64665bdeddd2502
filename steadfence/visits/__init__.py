"""Visits: what the events come to once their corrections are applied."""

from steadfence.visits.fold import visits_of
from steadfence.visits.visit import Edge, Visit

__all__ = ["Edge", "Visit", "visits_of"]
