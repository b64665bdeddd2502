"""The links, roster and appointments that the config log leaves in force."""

from job.kafka.config_log import ConfigLog
from job.kafka.erasure import Log, forgotten_offsets
from job.kafka.logged_config import decoded
from state_schemas.config import Appointment, Link, Listing, Row
from state_schemas.record import replace
from state_schemas.times import BEGINNING_OF_TIME


class Standing:
    """The records are undated, to compare with a file's."""

    def __init__(self, log: Log) -> None:
        self.links: dict[tuple[str, str], Link] = {}
        self.roster: dict[str, Listing] = {}
        self.appointments: dict[tuple[str, str], Appointment] = {}
        """By id and device."""
        forgotten = forgotten_offsets(log)
        for entry, record in log:
            if isinstance(record, Row):
                ended = record.removed or entry.offset in forgotten
                self.add(replace(record, starts_at=BEGINNING_OF_TIME, order=0, removed=ended))
        self.links = {pair: one for pair, one in self.links.items() if not one.removed}
        self.roster = {name: one for name, one in self.roster.items() if not one.removed}
        self.appointments = {names: one for names, one in self.appointments.items() if not one.removed}

    @classmethod
    def of(cls, log: ConfigLog, *types: str) -> "Standing":
        """Only what is of these message types is complete."""
        return cls(list(decoded(log.entries(*types, "forget", "release"))))

    def add(self, record: Row) -> None:
        if isinstance(record, Link):
            self.links[record.a, record.b] = record
        elif isinstance(record, Listing):
            self.roster[record.device_id] = record
        else:
            self.appointments[record.id, record.device_id] = record
