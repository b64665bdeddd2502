"""Hands what the view has taken in to each subscriber that wants it. It lives on the event loop."""

import asyncio
from collections import Counter, deque
from dataclasses import dataclass, field

import msgspec

from steadfence.gateway.tokens import Grant
from steadfence.gateway.view.items import Item

MAX_SUBSCRIBERS = 5000
MAX_QUEUED_CHARS = 256 * 1024
"""A subscriber that is further behind reads the journal instead."""


@dataclass(frozen=True)
class Interest:
    grant: Grant
    streams: frozenset[str]
    devices: frozenset[str] = frozenset()
    fences: frozenset[str] = frozenset()
    people: frozenset[str] = frozenset()
    """Each of the three that is not empty must match."""

    def wants(self, item: Item) -> bool:
        return (
            item.stream in self.streams
            and (self.grant.scope != "person" or item.reader == self.grant.subject)
            and (not self.devices or item.device_id in self.devices)
            and (not self.fences or item.fence_id in self.fences)
            and (not self.people or item.recipient in self.people or item.person_id in self.people)
        )

    def shown(self, item: Item) -> str:
        """A person who ends a visit that another began is not told when it began."""
        if self.grant.scope != "person" or item.stream != "events" or '"handed_over":true' not in item.data:
            return item.data
        return msgspec.json.encode(msgspec.json.decode(item.data) | {"duration_s": None}).decode()


@dataclass(eq=False)
class Subscriber:
    interest: Interest
    queue: deque[Item] = field(default_factory=deque)
    queued_chars: int = 0
    is_behind: bool = True
    """It must read the journal before its queue."""
    woken: asyncio.Event = field(default_factory=asyncio.Event)

    def offer(self, item: Item) -> None:
        if self.queued_chars > MAX_QUEUED_CHARS:
            self.queue.clear()
            self.queued_chars, self.is_behind = 0, True
        self.queue.append(item)
        self.queued_chars += len(item.data)
        self.woken.set()

    def take(self) -> Item:
        item = self.queue.popleft()
        self.queued_chars -= len(item.data)
        return item


class Hub:
    def __init__(self) -> None:
        self.subscribers: set[Subscriber] = set()
        self.listeners: Counter[str] = Counter()
        """By stream."""
        self._by_name: dict[str | None, set[Subscriber]] = {}
        """Each is filed under the people or devices that it is about, or else under None."""

    def add(self, subscriber: Subscriber) -> None:
        self.subscribers.add(subscriber)
        self.listeners.update(subscriber.interest.streams)
        for name in _names(subscriber.interest):
            self._by_name.setdefault(name, set()).add(subscriber)

    def remove(self, subscriber: Subscriber) -> None:
        self.subscribers.remove(subscriber)
        self.listeners.subtract(subscriber.interest.streams)
        for name in _names(subscriber.interest):
            self._by_name[name].remove(subscriber)
            if not self._by_name[name]:
                del self._by_name[name]

    def publish(self, items: list[Item]) -> None:
        for item in items:
            if self.listeners[item.stream]:
                names = {None, item.device_id, item.person_id, item.recipient}
                for subscriber in set[Subscriber]().union(*(self._by_name.get(name, ()) for name in names)):
                    if subscriber.interest.wants(item):
                        subscriber.offer(item)


def _names(interest: Interest) -> frozenset[str | None]:
    own = frozenset([interest.grant.subject]) if interest.grant.scope == "person" else None
    return own or interest.devices or interest.people or frozenset([None])
