"""The roster from CSV, JSON or JSON Lines."""

from dataclasses import dataclass
from pathlib import Path

from state_schemas.config import Listing
from state_schemas.outputs import Rejected
from steadfence.readers.header import Columns
from steadfence.readers.sheets import Row, read_sheet
from udfs.admission.names import squashed
from udfs.admission.values import Refusal
from udfs.config.rows import BAD_DEVICE, LIMITS, parse_listing
from udfs.fences.errors import quoted

_NAMES = {
    **dict.fromkeys(("deviceid", "device"), "device_id"),
    **dict.fromkeys(("personid", "person"), "person_id"),
    **dict.fromkeys(("group", "groups"), "group"),
    "name": "name",
    **{squashed(name): name for name in LIMITS},
    "removed": "removed",
}
_COLUMNS = Columns(("device_id",), lambda name: _NAMES.get(squashed(name)), "device")


@dataclass(frozen=True)
class RosterFile:
    listings: list[Listing]
    """One for each device. Some may be `removed`."""
    refused: list[Rejected]


def read_roster(path: Path) -> RosterFile:
    listings: dict[str, Listing] = {}
    refused = []
    for row in read_sheet(path, _COLUMNS):
        try:
            listing = _listing(row)
            earlier = listings.get(listing.device_id)
            listings[listing.device_id] = _joined(earlier, listing) if earlier else listing
        except Refusal as refusal:
            refused.append(row.refused(BAD_DEVICE, refusal.detail))
    return RosterFile(list(listings.values()), refused)


def _listing(row: Row) -> Listing:
    return parse_listing(row.sound() | {"metadata": row.metadata()})


def _joined(earlier: Listing, later: Listing) -> Listing:
    """A device in several groups may have a row for each."""
    fields: dict[str, object] = {"device_id": later.device_id, "removed": later.removed}
    for name in "name", "person_id", *LIMITS:
        was, now = getattr(earlier, name), getattr(later, name)
        if was and now and was != now:
            raise Refusal(
                BAD_DEVICE,
                f"an earlier row gives {quoted(later.device_id)} the {name} {quoted(was)}. Keep one",
            )
        fields[name] = now or was
    if earlier.removed != later.removed:
        raise Refusal(BAD_DEVICE, f"{quoted(later.device_id)} is both listed and removed. Keep one row")
    groups = sorted(earlier.groups | later.groups)
    return parse_listing(fields | {"group": groups, "metadata": earlier.metadata | later.metadata})
