"""COOLDOWN: limits alerts to one in each cooldown, for each person or device, each fence or friend, and each type.

It is the last stage, so it also withholds an alert from anyone who may no longer be told.

A topic here is one person's or device's alerts about one fence or friend. There may be any number of topics, so they
are kept in a paged map, and a notice loads only its own. The map also holds who may be told of private places, and each
topic's deadline under a key that sorts by time and before all other keys.

A person and a device with the same id share one Flink key, but their topics are separate.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from state_schemas.codec import Decoder, encode
from state_schemas.config import Forget, Kind, Pause, owner_in
from state_schemas.outputs import Alert
from state_schemas.people import Consent, Cooldowns, Notice, PageIndex, Topic
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.device.notices import DEVICE_FORGOTTEN
from udfs.fences.catalog import KEPT_MS
from udfs.people import topic
from udfs.people.ordering import Logic, Wanted
from udfs.storage.paged_map import PagedMap
from udfs.storage.pages import Pages

_DUE, _MAY_TELL, _TOPIC = "due ", "may tell ", "topic "
_OF_A_DEVICE = " device "
"""The prefix of a device's topic names. No fence key or person id begins with it, so names cannot collide."""

_decode_topic = Decoder[Topic](Topic)


def _due_key(due: int, name: str) -> str:
    return f"{_DUE}{due:016} {name}"


_decode_state = Decoder[Cooldowns](Cooldowns)


class Cooldown(Logic):
    def __init__(self, key: str, state: bytes, pages: Pages) -> None:
        stored = _decode_state(state) if state else Cooldowns()
        self._id, index = key, stored.index or PageIndex()
        self.state, self._map = (
            Cooldowns(index=index, paused_until=stored.paused_until),
            PagedMap(index, pages),
        )
        for sent in stored.sent:
            with self._topic(sent.about) as own:
                own.sent.append(sent)
        for at, about, kind in stored.wanted:
            with self._topic(about) as own:
                own.wanted.append((at, kind))

    def is_empty(self) -> bool:
        return self._map.first() is None and self.state.paused_until == BEGINNING_OF_TIME

    def save(self) -> object:
        self._map.save()
        return self.state

    def take(self, item: Notice | Consent | Pause | Forget, now: int) -> Iterator[Alert | Wanted]:
        if isinstance(item, Forget):
            self._forget(item.kind)
        elif isinstance(item, Pause):
            if item.paused:
                self._restrict(lambda name: True, self._id.__eq__)
            if item.paused or self.state.paused_until == NEVER:
                self.state.paused_until = NEVER if item.paused else now
        elif isinstance(item, Consent):
            if item.is_given:
                self._map.put(_MAY_TELL + item.to, b"yes")
            else:
                if self._map.get(_MAY_TELL + item.to):
                    self._map.remove(_MAY_TELL + item.to)
                self._restrict(lambda name: owner_in(name) is not None, item.to.__ne__)
        elif item.kind == DEVICE_FORGOTTEN:
            for name in self._names_of("person"):
                with self._topic(name) as own:
                    topic.forget(own, item.about)
        else:
            with self._topic(self._name_for(item)) as own:
                own.subject_kind = item.subject_kind or own.subject_kind
                yield from topic.take(own, topic.only_for(item, lambda to: self._may_tell(to, item)), now)

    def deadline(self) -> int:
        return min(self._next_due()[0], self._pause_kept_until())

    def expire(self, now: int) -> Iterator[Alert]:
        if self._pause_kept_until() <= now:
            self.state.paused_until = BEGINNING_OF_TIME
        else:
            with self._topic(self._next_due()[1]) as own:
                yield from topic.expire(own, now)

    def _may_tell(self, to: str, notice: Notice) -> bool:
        if notice.subject_kind == "device" or to == self._id:
            return True
        is_shared = owner_in(notice.about) is None
        return notice.ts >= self.state.paused_until and (is_shared or bool(self._map.get(_MAY_TELL + to)))

    def _pause_kept_until(self) -> int:
        """A pause that has ended is kept for as long as a backlog may bring events of its time."""
        until = self.state.paused_until
        return until + KEPT_MS if BEGINNING_OF_TIME < until < NEVER else NEVER

    def _restrict(self, is_concerned: Callable[[str], bool], may_be_told: Callable[[str], bool]) -> None:
        for name in filter(is_concerned, self._names_of("person")):
            with self._topic(name) as own:
                topic.restrict(own, may_be_told)

    def _forget(self, kind: Kind) -> None:
        for name in self._names_of(kind):
            with self._topic(name) as own:
                own.sent, own.untold = [], []
        if kind == "person":
            self.state.paused_until = BEGINNING_OF_TIME
            for key in [key for key in self._map.all_keys() if key.startswith(_MAY_TELL)]:
                self._map.remove(key)

    def _names_of(self, kind: Kind) -> list[str]:
        """The names of the person's or the device's topics.

        Topics from state format 2 have no kind, and count as both.
        """
        names = [key.removeprefix(_TOPIC) for key in self._map.all_keys() if key.startswith(_TOPIC)]
        return [name for name in names if self._stored(name).subject_kind in (kind, None)]

    def _name_for(self, notice: Notice) -> str:
        """The name of the notice's topic.

        State format 2 kept a device's topic without the prefix. Such a topic is moved to the new name, unless a person
        with the same id has already used it.
        """
        if notice.subject_kind != "device":
            return notice.about
        name, old = _OF_A_DEVICE + notice.about, self._stored(notice.about)
        if old.due < NEVER and old.subject_kind is None:
            with self._topic(notice.about) as before, self._topic(name) as own:
                own.sent, own.untold, own.wanted = before.sent, before.untold, before.wanted
                before.sent, before.untold = [], []
        return name

    def _next_due(self) -> tuple[int, str]:
        if not (key := self._map.first() or "").startswith(_DUE):
            return NEVER, ""
        due, name = key.removeprefix(_DUE).split(" ", 1)
        return int(due), name

    def _stored(self, name: str) -> Topic:
        return _decode_topic(stored) if (stored := self._map.get(_TOPIC + name)) else Topic()

    @contextmanager
    def _topic(self, name: str) -> Iterator[Topic]:
        """Loads a topic for changing. Afterwards it is stored with its new deadline, or dropped if it has none."""
        own = self._stored(name)
        if was_stored := own.due < NEVER:
            self._map.remove(_due_key(own.due, name))
        yield own
        own.due = topic.deadline(own)
        if own.due < NEVER:
            self._map.put(_TOPIC + name, encode(own))
            self._map.put(_due_key(own.due, name), b"")
        elif was_stored:
            self._map.remove(_TOPIC + name)
