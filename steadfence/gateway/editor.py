"""Writes edits to the config topic, and waits for this gateway's view of them."""

import asyncio
from collections.abc import Callable, Sequence

from starlette.concurrency import run_in_threadpool

from job.kafka.clients import Record
from job.kafka.config_log import keyed
from job.kafka.topics import record_limit
from job.live_settings import HEARTBEAT_KEY, KafkaSettings
from state_schemas.config import LEAD_MS
from steadfence.gateway.problems import Refusal
from steadfence.gateway.view.view import View
from steadfence.gateway.writer import Writer
from udfs.config.messages import Message

_PATIENCE_S = 20


class Editor:
    def __init__(self, kafka: KafkaSettings, view: View, writer: Writer) -> None:
        self._topic, self._view, self._writer = kafka.topic("config"), view, writer
        self._limit = record_limit(kafka, "config")

    async def refresh(self) -> int:
        """Waits until the view has every edit so far, by anyone. Returns the soonest that another can start."""
        self.require_view()
        return await self._log([Record(self._topic, 0, HEARTBEAT_KEY, b"{}")])

    async def enact(self, messages: Sequence[Message]) -> int:
        """Returns once they are in force, with the time. With none it waits too, since an equal edit may be new."""
        records = await run_in_threadpool(
            lambda: [Record(self._topic, 0, *keyed(message, self._limit)) for message in messages]
        )
        in_force_at = await (self._log(records) if records else self.refresh())
        await asyncio.sleep(LEAD_MS / 1000)
        return in_force_at

    def require_view(self) -> None:
        if not self._view.config.caught_up.is_set():
            raise Refusal(503, "starting", "The gateway is still building its view. Try again.")

    async def _log(self, records: list[Record]) -> int:
        last = await self._writer.write(records)
        await until(lambda: self._view.config.positions.get(("config", 0), 0) > (last.offset() or 0))
        return last.timestamp()[1] + LEAD_MS


async def until(is_seen: Callable[[], bool]) -> None:
    for _ in range(_PATIENCE_S * 100):
        if is_seen():
            return
        await asyncio.sleep(0.01)
    raise Refusal(503, "behind", "The gateway's view is behind Kafka, so this may be half done. Repeat it.")
