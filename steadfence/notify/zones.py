"""The time zone of an alert's fence."""

import time
from contextlib import suppress
from datetime import UTC, tzinfo

from job.errors import UserError
from job.kafka.config_log import ConfigLog
from job.live_settings import KafkaSettings
from state_schemas.config import Fence
from state_schemas.outputs import Alert
from steadfence.zones import zone_of

_FRESH_S = 600


class Zones:
    def __init__(self, kafka: KafkaSettings) -> None:
        self._log, self._read_at = ConfigLog(kafka), 0.0
        self._names: dict[tuple[str, str | None], str | None] = {}

    def of(self, alert: Alert) -> tzinfo:
        """A fence with no hours has its `tz` among its metadata. With none at all, times are in UTC, and say so."""
        name = (alert.metadata or {}).get("tz") or (
            alert.fence_id and self._name(alert.fence_id, alert.owner)
        )
        with suppress(UserError):
            return zone_of(name) if name and isinstance(name, str) else UTC
        return UTC

    def _name(self, fence_id: str, owner: str | None) -> str | None:
        if time.monotonic() > self._read_at + _FRESH_S:
            self._names, self._read_at = {}, time.monotonic()
        if (fence_id, owner) not in self._names:
            edits = (
                edit
                for entry in self._log.entries("fence", owners=[owner] if owner else ())
                for edit in entry.decoded()
            )
            drawn = {
                (one.id, one.owner): one.terms.tz for one in edits if isinstance(one, Fence) and one.parts
            }
            self._names |= {(fence_id, owner): None, **drawn}
        return self._names[fence_id, owner]
