"""A seeded fleet whose true paths are known: `Fleet(Scenario(devices=2000, fences=10_000))`."""

from workbench.simulate.files import FILES, write_fleet
from workbench.simulate.fleet import Fleet, Second
from workbench.simulate.scenario import Scenario

__all__ = ["FILES", "Fleet", "Scenario", "Second", "write_fleet"]
