"""The latest messages of fixes that were refused whole. They never reach Kafka, so `rejected` lacks them."""

import re
from collections import OrderedDict
from typing import NamedTuple

from starlette.types import Scope

from steadfence.gateway.tokens import Grant
from steadfence.gateway.view.follower import now_ms

_MOST = 50
_UNKNOWN = Grant("", "", "fleet")
"""Stands for every wrong token. Like a fleet's, it names no device."""
_SENDS_FIXES = re.compile(r"/v1/(fixes|osmand|owntracks|overland|traccar)\b").match


class Turn(NamedTuple):
    device_id: str | None
    person_id: str | None
    detail: str
    at: int
    times: int


class TurnedAway:
    """It has one entry for each token and kind of refusal, so that a sender in a loop hides no other."""

    def __init__(self) -> None:
        self._latest = OrderedDict[tuple[str, str], Turn]()

    def note(self, scope: Scope, error: str, detail: str) -> None:
        if not _SENDS_FIXES(scope["path"]):
            return
        grant: Grant = scope.get("grant") or _UNKNOWN
        device_id = grant.subject if grant.scope == "device" else None
        person_id = grant.subject if grant.scope == "person" else grant.person_id
        before = self._latest.pop((grant.id, error), None)
        self._latest[grant.id, error] = Turn(
            device_id, person_id, detail, now_ms(), before.times + 1 if before else 1
        )
        if len(self._latest) > _MOST:
            self._latest.popitem(last=False)

    def newest_first(self) -> list[Turn]:
        return list(self._latest.values())[::-1]
