"""What every component is given: the device whose turn it is, and its config."""

from udfs.config.in_force import InForce
from udfs.custody import Custody
from udfs.history.subject import Subject


class Tally:
    """What became of the fixes that were not rejected."""

    def __init__(
        self, used: int = 0, repeated: int = 0, near_a_fence: bool = False, past_the_end: bool = False
    ) -> None:
        self.used, self.repeated, self.near_a_fence = used, repeated, near_a_fence
        self.past_the_end = past_the_end
        """True for fixes that were still held when a file's input ended. A run that resumes will count them again."""

    def add(self, other: "Tally") -> None:
        self.used += other.used
        self.repeated += other.repeated
        self.near_a_fence |= other.near_a_fence


class Context(Subject):
    def __init__(self, config: InForce) -> None:
        super().__init__(config.catalog)
        self.config = config
        """The shared config together with the device's own."""
        self.tally = Tally()
        """The counts for the current turn."""

    @property
    def custody(self) -> Custody:
        forgets = self.config.forgets
        return Custody(
            self.device.heard.tenures, self.catalog.handovers, forgets.of_person if forgets else None
        )

    def as_person(self, person_id: str | None, time: int) -> str | None:
        """The id under which to look up links and places: the person's, or the device's own if it may stand
        in for one."""
        return person_id or self.catalog.stand_in(self.device_id, time)
