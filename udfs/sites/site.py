"""One key of SITE. It has no config: each item brings what is needed to speak of it."""

from state_schemas.codec import Decoder, encode
from state_schemas.outputs import RuleEvent
from state_schemas.people import PageIndex, Site
from state_schemas.sites import Approach, Count, Crowd, Progress, SiteItem, Told, Voice
from state_schemas.times import DAY_MS, NEVER
from udfs.device.notices import rule_outputs
from udfs.people.ordering import Logic
from udfs.sites import crowding, forecasts
from udfs.storage.paged_map import PagedMap
from udfs.storage.pages import Pages

APPROACH_KEPT_MS = 8 * DAY_MS
"""This is just over a week, so that a weekly delivery round can use the previous week's approach."""
_MOST_APPROACHES = 24

_decode_site, _decode_told = Decoder[Site](Site), Decoder[Told](Told)


class SiteLogic(Logic):
    def __init__(self, key: str, state: bytes, pages: Pages) -> None:
        self._key, self.state = key, _decode_site(state) if state else Site(PageIndex(), Crowd())
        self._told = PagedMap(self.state.index, pages)

    def take(self, item: SiteItem, now: int) -> list[object]:
        state, out = self.state, list[object]()
        if isinstance(item, Approach):
            state.approaches = [*state.approaches[1 - _MOST_APPROACHES :], Approach(now, ("", 0), item.way)]
        elif isinstance(item, Count):
            for event, voice in crowding.take(state.crowd, item, now):
                out += self._outputs(event, voice, now)
        else:
            self._forecast(item, now, out)
        return out

    def deadline(self) -> int:
        approaches = self.state.approaches
        return min(
            approaches[0].at + APPROACH_KEPT_MS if approaches else NEVER, crowding.deadline(self.state.crowd)
        )

    def expire(self, now: int) -> list[object]:
        self.state.approaches = [one for one in self.state.approaches if one.at + APPROACH_KEPT_MS > now]
        crowding.expire(self.state.crowd, now)
        return []

    def is_empty(self) -> bool:
        crowd = self.state.crowd
        return not (self.state.approaches or crowd.before or crowd.changes) and self._told.first() is None

    def save(self) -> object:
        self._told.save()
        return self.state

    def _forecast(self, progress: Progress, now: int, out: list[object]) -> None:
        name = f"{len(progress.order[0])}:{progress.order[0]}{progress.appointment_id}"
        stored = self._told.get(name)
        told = _decode_told(stored) if stored else Told()
        if progress.voice:
            forecast, events = forecasts.take(told, progress, progress.voice, self.state.approaches, now)
            out += [forecast] if forecast else []
            for event in events:
                out += self._outputs(event, progress.voice, now)
        if progress.status == "expected":
            self._told.put(name, encode(told))
        elif stored:
            self._told.remove(name)

    def _outputs(self, event: RuleEvent, voice: Voice, now: int) -> list[object]:
        self.state.notices += 1
        # The leading space keeps this ordering key apart from device ids, which never begin with one.
        return rule_outputs(event, voice.alerts, voice.to, now, (f" {self._key}", self.state.notices))
