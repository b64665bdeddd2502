"""COOLDOWN: one alert for each person, fence or friend, and type, in each cooldown.

A person may have any number of topics, so they are kept in pages, and a notice touches only its own.
The same map holds each topic's deadline, under a key that sorts by time and before every topic.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from state_schemas.codec import Decoder, encode
from state_schemas.config import Forget
from state_schemas.outputs import Alert
from state_schemas.people import Cooldowns, Notice, PageIndex, Topic
from state_schemas.times import NEVER
from udfs.device.addressed import StageName
from udfs.device.notices import DEVICE_FORGOTTEN
from udfs.people import topic
from udfs.people.ordering import Wanted
from udfs.storage.paged_map import PagedMap
from udfs.storage.pages import Pages

_DUE, _TOPIC = "due ", "topic "

_decode_topic = Decoder[Topic](Topic)


def _due_key(due: int, about: str) -> str:
    return f"{_DUE}{due:016} {about}"


class Cooldown:
    stage: ClassVar[StageName] = "cooldown"
    decode: ClassVar[Decoder[Cooldowns]] = Decoder(Cooldowns)

    def __init__(self, key: str, state: Cooldowns | None, pages: Pages) -> None:
        self.state = Cooldowns(index=(state and state.index) or PageIndex())
        assert self.state.index
        self._map = PagedMap(self.state.index, pages)
        if state:
            self._page_out(state)

    def _page_out(self, state: Cooldowns) -> None:
        for sent in state.sent:
            with self._topic(sent.about) as own:
                own.sent.append(sent)
        for at, about, kind in state.wanted:
            with self._topic(about) as own:
                own.wanted.append((at, kind))

    def is_empty(self) -> bool:
        return self._map.first() is None

    def save(self) -> None:
        self._map.save()

    def take(self, item: Notice | Forget, now: int) -> Iterator[Alert | Wanted]:
        if isinstance(item, Forget):
            self._map.clear()
        elif item.kind == DEVICE_FORGOTTEN:
            for key in self._map.all_keys():
                if key.startswith(_TOPIC):
                    with self._topic(key.removeprefix(_TOPIC)) as own:
                        topic.forget(own, item.about)
        else:
            with self._topic(item.about) as own:
                yield from topic.take(own, item, now)

    def deadline(self) -> int:
        return self._next_due()[0]

    def expire(self, now: int) -> Iterator[Alert]:
        with self._topic(self._next_due()[1]) as own:
            yield from topic.expire(own, now)

    def _next_due(self) -> tuple[int, str]:
        if (key := self._map.first()) is None:
            return NEVER, ""
        due, about = key.removeprefix(_DUE).split(" ", 1)
        return int(due), about

    @contextmanager
    def _topic(self, about: str) -> Iterator[Topic]:
        """Stores it afterwards with its new deadline, or drops it if it has none."""
        if stored := self._map.get(_TOPIC + about):
            own = _decode_topic(stored)
            self._map.remove(_due_key(own.due, about))
        else:
            own = Topic()
        yield own
        own.due = topic.deadline(own)
        if own.due < NEVER:
            self._map.put(_TOPIC + about, encode(own))
            self._map.put(_due_key(own.due, about), b"")
        elif stored:
            self._map.remove(_TOPIC + about)
