"""A device's own config: its people's places and links, and its rows in the roster. It lies in one page."""

from state_schemas.codec import Decoder, encode
from state_schemas.config import Forget, Listing
from state_schemas.device import Device
from state_schemas.own import ForDevice, Holding, Own
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS, NEVER
from udfs.config import holdings
from udfs.config.in_force import InForce
from udfs.custody import handovers_in, tenure_of
from udfs.fences.catalog import KEPT_MS, RECENT_MS
from udfs.fences.device_catalog import DeviceCatalog
from udfs.history.page_file import OWN_PAGE
from udfs.storage.pages import Pages

_SOON_MS, _HOUR_MS = 30_000, 3_600_000

_decode_own = Decoder[Own](Own)


class OwnConfig:
    def __init__(self, shared: InForce, pages: Pages) -> None:
        self._shared, self._pages = shared, pages

    def in_force(self, device: Device) -> InForce:
        """The shared config combined with the device's own.

        The result reflects later changes to the shared config. It must be built again when the device's own changes.
        """
        shared = self._shared
        if device.tidy_own_at == NEVER:
            return shared
        own = self._read(device)
        places = [place for one in own.holdings.values() for place in one.places]
        removals = [Listing("", removed=True, starts_at=at + 1, order=-1) for at in _unlisted(own)]
        spans = {owner: holding.linked for owner, holding in own.holdings.items()}
        catalog = DeviceCatalog(
            shared.catalog, places, own.listings + removals, own.stands_in, own.taken_back_at
        )
        return InForce(catalog, shared.controls, shared.forgets, shared.linked.including(spans))

    def add(self, device: Device, records: list[ForDevice]) -> None:
        own = self._read(device)
        for record in records:
            if isinstance(record, Holding):
                holdings.add_news(own.holdings.setdefault(record.owner, Holding(record.owner)), record)
            elif isinstance(record, Listing):
                own.listings = sorted([*own.listings, record], key=lambda one: (one.starts_at, one.order))
            elif isinstance(record, Forget):
                own.forgotten.append(record.starts_at)
        self._write(device, own, BEGINNING_OF_TIME)

    def upgrade(self, device_id: str, device: Device) -> None:
        """Upgrades a device stored in format 2. This cannot be a step in `upgrades`, because it needs the config."""
        own, heard, shared = self._read(device), device.heard, self._shared
        heard.predates_tenures = False
        if not heard.tenures:
            rows = (tenure_of(row) for row in own.listings if row.starts_at <= heard.newest_ts)
            heard.tenures = handovers_in(rows)
        holding = own.holdings.get(device_id) or Holding(device_id)
        is_named = device_id in shared.catalog.people or shared.linked.may_hold(device_id, BEGINNING_OF_TIME)
        if not heard.tenures and (holding.places or holding.linked or is_named):
            own.stands_in = True
            self._write(device, own, BEGINNING_OF_TIME)

    def tidy(self, device_id: str, device: Device, now: int) -> None:
        """Drops what no work from now on can ask for."""
        own, too_old = self._read(device), now - KEPT_MS

        def is_gone(at: int) -> bool:
            """Whether the forget at `at`, and what it erased, can be dropped.

            If the device's life continued through the forget, as a shared van's may, they are kept longer, because that
            time can still be judged again.
            """
            is_past = at + 1 < now and not (device.waiting.held or device.waiting.spilled)
            return at < too_old or (is_past and at < device.heard.born_at)

        for at in filter(is_gone, _unlisted(own)):
            own.listings = [listing for listing in own.listings if listing.starts_at > at]
            if now < at + RECENT_MS:
                device.forgotten_at = max(device.forgotten_at, at)
        old = [listing for listing in own.listings if listing.starts_at <= too_old]
        if (handovers := handovers_in(map(tenure_of, old))) and not handovers[-1].person_id:
            own.taken_back_at = handovers[-1].since
        if not any(one.person_id and one.since < own.taken_back_at for one in device.heard.tenures[-1:]):
            own.taken_back_at = BEGINNING_OF_TIME
        own.listings[: len(old)] = [listing for listing in old[-1:] if not listing.removed]
        own.forgotten = [at for at in own.forgotten if not is_gone(at)]
        needed = {listing.person_id for listing in own.listings}
        if device.heard.born_at < NEVER or device.schedule.due < NEVER:
            needed |= {tenure.person_id for tenure in device.heard.tenures}
        if any(listing.stands_in for listing in own.listings):
            needed.add(device_id)
        own.stands_in &= device.heard.born_at < NEVER
        if own.stands_in:
            needed.add(device_id)
        for owner, holding in list(own.holdings.items()):
            holdings.prune(holding, too_old)
            for at in list(filter(is_gone, holding.forgotten)):
                holdings.erase(holding, at)
                holding.forgotten.remove(at)
            expected = any(
                one.terms.expected_hours and device_id in (one.devices or ()) for one in holding.places
            )
            if holdings.is_empty(holding) or not (
                owner in needed or expected or holding.claimed_at > too_old
            ):
                del own.holdings[owner]
        forgets = [*own.forgotten, *(at for holding in own.holdings.values() for at in holding.forgotten)]
        soon = (max(at, now) + _SOON_MS for at in forgets if now < at + _HOUR_MS)
        self._write(device, own, min([now + DAY_MS, *soon]))

    def _read(self, device: Device) -> Own:
        return Own() if device.tidy_own_at == NEVER else _decode_own(self._pages[OWN_PAGE])

    def _write(self, device: Device, own: Own, tidy_at: int) -> None:
        if (
            own.holdings
            or own.listings
            or own.forgotten
            or own.stands_in
            or own.taken_back_at > BEGINNING_OF_TIME
        ):
            self._pages[OWN_PAGE], device.tidy_own_at = encode(own), tidy_at
        elif device.tidy_own_at < NEVER:
            del self._pages[OWN_PAGE]
            device.tidy_own_at = NEVER


def _unlisted(own: Own) -> tuple[int, ...]:
    """The times at which the device's roster row ended because the device, or the row's person, was forgotten."""

    def row_at(time: int) -> Listing | None:
        row = next((listing for listing in reversed(own.listings) if listing.starts_at <= time), None)
        return row if row and not row.removed else None

    theirs = [
        at
        for owner, holding in own.holdings.items()
        for at in holding.forgotten
        if (row := row_at(at)) and row.person_id == owner
    ]
    return tuple(sorted([*filter(row_at, own.forgotten), *theirs]))
