"""All that the config topic has put in force. It only hands each record to the part that keeps its kind."""

from collections.abc import Iterable

from state_schemas.config import Breaker, Clock, Config, Edit, Fence, Forget, Linked, Retune, Roads, Valve
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.config.forgets import Forgets
from udfs.config.linked import LinkedPeople
from udfs.dropout.controls import Controls
from udfs.fences.catalog import KEPT_MS, Catalog


def key_of(record: Edit) -> str:
    """Names a record in broadcast state. A later record with the same key replaces it."""
    match record:
        case Fence():
            return f"fence {record.starts_at} {record.id}"
        case Forget():
            return f"forget {record.starts_at} {record.kind} {record.id}"
        case Linked():
            return f"linked {record.bucket}"
        case _:
            return f"{record.__struct_config__.tag} {record.starts_at}"


class InForce:
    def __init__(self, catalog: Catalog, controls: Controls, forgets: Forgets, linked: LinkedPeople) -> None:
        self.complete_until = BEGINNING_OF_TIME
        self.catalog, self.controls, self.forgets, self.linked = catalog, controls, forgets, linked

    def add(self, record: Config) -> bool:
        """False if the record need not be kept."""
        match record:
            case Fence() | Retune():
                return self.catalog.add(record)
            case Linked():
                self.linked.add(record)
            case Breaker() | Valve() | Roads():
                self.controls.add(record)
            case Forget():
                self.forgets.add(record)
            case Clock():
                self.complete_until = max(self.complete_until, record.complete_until)
        return True

    def prune(self, now: int) -> list[Edit]:
        """Drops, and returns, the records that ended too long ago for anything to need them."""
        too_old = now - KEPT_MS
        return [*self.catalog.prune(too_old), *self.controls.prune(too_old), *self.forgets.prune(now)]


def in_force(records: Iterable[Config] = ()) -> InForce:
    config = InForce(Catalog(), Controls(), Forgets(), LinkedPeople())
    for record in sorted(records, key=lambda record: getattr(record, "starts_at", NEVER)):
        config.add(record)
    return config
