"""A seeded fleet whose true paths are known: `Fleet(Scenario(devices=2000, fences=10_000))`."""

from steadfence.simulate.files import FILES, write_fleet
from steadfence.simulate.fleet import Fleet, Second
from steadfence.simulate.scenario import Scenario

__all__ = ["FILES", "Fleet", "Scenario", "Second", "write_fleet"]
