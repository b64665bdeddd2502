"""Visits: what the events come to once their corrections are applied."""

from workbench.visits.fold import visits_of
from workbench.visits.visit import Edge, Visit

__all__ = ["Edge", "Visit", "visits_of"]
