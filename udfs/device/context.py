"""What every component of one device is given."""

from typing import NamedTuple

from msgspec import Struct

from state_schemas.device import Device
from state_schemas.outputs import Output
from udfs.config.in_force import InForce
from udfs.custody import Custody
from udfs.device.addressed import Addressed
from udfs.storage.pages import Pages

Out = list[Output | Addressed]


class Tally(Struct):
    """What became of the fixes that were not rejected."""

    used: int = 0
    repeated: int = 0
    near_a_fence: bool = False
    past_the_end: bool = False
    """They were still held when a file's input ended, so a run that resumes counts them again."""

    def add(self, other: "Tally") -> None:
        self.used += other.used
        self.repeated += other.repeated
        self.near_a_fence |= other.near_a_fence


class Context(NamedTuple):
    device_id: str
    device: Device
    """A component writes only its own part of it."""
    pages: Pages
    config: InForce
    """With the device's own."""
    tally: Tally
    out: Out

    @property
    def custody(self) -> Custody:
        return Custody(
            self.device.heard.tenures, self.config.catalog.handovers, self.config.forgets.of_person
        )

    def as_person(self, person_id: str | None, time: int) -> str | None:
        """The name under which the device has links and places, given whose it is."""
        return person_id or self.config.catalog.stand_in(self.device_id, time)
