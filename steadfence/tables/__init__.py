"""The tables of visits, stops and trips: what the events come to once their corrections are applied."""

from steadfence.tables.fold import visits_of
from steadfence.tables.visit import Edge, Visit

__all__ = ["Edge", "Visit", "visits_of"]
