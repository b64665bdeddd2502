"""The catalog as one device sees it: the shared fences, its people's private places, and its rows in the roster."""

from collections.abc import Iterable

from state_schemas.config import Fence, Listing
from state_schemas.fixes import Fix
from state_schemas.own import Tenure
from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME
from udfs.custody import Custody, handovers_in, tenure_of
from udfs.fences.catalog import Catalog
from udfs.fences.timeline import count_by, next_among
from udfs.fences.versions import Version


class DeviceCatalog(Catalog):
    """A change to the device's roster row counts as an edit to every fence, because any of them may start or stop
    applying."""

    def __init__(
        self,
        shared: Catalog,
        places: Iterable[Fence],
        listings: Iterable[Listing],
        stands_in: bool = False,
        taken_back_at: int = BEGINNING_OF_TIME,
    ) -> None:
        self._shared, self._stands_in = shared, stands_in
        super().__init__(places)
        self._listings = sorted(listings, key=lambda listing: (listing.starts_at, listing.order))
        self._listed_at = [listing.starts_at for listing in self._listings]
        self.handovers = handovers_in(map(tenure_of, self._listings))
        if taken_back_at > BEGINNING_OF_TIME:
            self.handovers.insert(0, Tenure(taken_back_at, None))

    def person_for(self, device_id: str, fix: Fix, time: int) -> str | None:
        """The person for whom this fix counts at `time`.

        After a hand-over it counts for nobody, because the new holder must not learn where the previous one left the
        device.
        """
        if self.handovers:
            custody = Custody([], self.handovers)
            if (person_id := custody.note(fix.ts, fix.person_id)) != custody.at(max(time, fix.ts)):
                return None
        else:
            person_id = fix.person_id
        return person_id or self.stand_in(device_id, time)

    def stand_in(self, device_id: str, time: int) -> str | None:
        listing = self.listing_at(time)
        return device_id if self._stands_in or (listing and listing.stands_in) else None

    def listing_at(self, time: int) -> Listing | None:
        place = count_by(self._listed_at, time)
        return self._listings[place - 1] if place and not self._listings[place - 1].removed else None

    def has_dwells(self) -> bool:
        return self._has_dwells or self._shared.has_dwells()

    def has_speed_limits(self) -> bool:
        return self._has_speed_limits or self._shared.has_speed_limits()

    def has_most_inside(self) -> bool:
        return self._has_most_inside or self._shared.has_most_inside()

    def settings_at(self, time: int) -> Settings:
        return self._shared.settings_at(time)

    def retuned_at(self, time: int) -> int:
        return self._shared.retuned_at(time)

    def at(self, fence_id: str, time: int) -> Version | None:
        is_own = fence_id in self._versions
        return super().at(fence_id, time) if is_own else self._shared.at(fence_id, time)

    def drawn_at(self, fence_id: str, time: int) -> Version:
        is_own = fence_id in self._versions
        return super().drawn_at(fence_id, time) if is_own else self._shared.drawn_at(fence_id, time)

    def reshaped_at(self, fence_id: str, time: int) -> int:
        is_own = fence_id in self._versions
        return super().reshaped_at(fence_id, time) if is_own else self._shared.reshaped_at(fence_id, time)

    def near(self, lat: float, lon: float, radius_m: float) -> set[str]:
        shared = self._shared.near(lat, lon, radius_m)
        return shared | super().near(lat, lon, radius_m) if self._versions else shared

    def next_edit(self, after: int) -> int:
        return min(
            min(super().next_edit(after), self._shared.next_edit(after)), next_among(self._listed_at, after)
        )

    def next_edit_among(self, fence_ids: Iterable[str], after: int) -> int:
        fence_ids = list(fence_ids)
        own, shared = (
            super().next_edit_among(fence_ids, after),
            self._shared.next_edit_among(fence_ids, after),
        )
        return min(min(own, shared), next_among(self._listed_at, after))
