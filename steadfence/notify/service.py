"""One attempt to send a sentence. What it says of a failure never holds the URL, which may hold a password."""

import asyncio
import logging
import re
import time
from datetime import UTC, tzinfo
from typing import Any

import msgspec
from apprise import Apprise, AppriseAsset, NotifyFormat, PersistentStoreMode

from job.errors import UserError
from job.live_settings import KafkaSettings, Notify
from state_schemas.outputs import Alert
from steadfence.notify.sentences import sentence_of
from steadfence.notify.zones import Zones
from steadfence.webhooks.endpoint import Failure
from steadfence.webhooks.letters import Letter

_MARKUP = re.compile(r"(?<![\w.])@(?=[\w!&])|<(?=[@#!]|\w+:)|\](?=\()")
"""What begins a mention or a link in a chat service. Apprise escapes markup for some of them, but not for all."""
_NO_BREAK = "\u2060"

logging.getLogger("apprise").disabled = True


class Service:
    def __init__(self, kafka: KafkaSettings | None, name: str, table: Notify) -> None:
        """With no Kafka, it cannot learn the zones of fences."""
        self._zones, self._timeout_s = kafka and Zones(kafka), table.timeout_s
        self._targets = targets_of(name, table)
        self._sent: dict[str, set[int]] = {}
        """By letter, the targets that have taken it while another has not."""

    async def post(self, letter: Letter) -> Failure | None:
        try:
            alert = msgspec.json.decode(letter.logged.value, type=Alert)
            zone: tzinfo = await asyncio.to_thread(self._zones.of, alert) if self._zones else UTC
            sentence = sentence_of(alert, zone, time.time_ns() // 1_000_000)
        except (ValueError, OverflowError):
            return Failure("it is not an alert", final=True)
        except UserError as error:
            return Failure(str(error).rstrip("."), busy=True)
        failure = await asyncio.to_thread(self.send, sentence, self._sent.setdefault(letter.id, set()))
        if not (failure and self._sent[letter.id]):
            del self._sent[letter.id]
        return failure

    def send(self, sentence: str, done: set[int]) -> Failure | None:
        text, failed = _MARKUP.sub(lambda found: found[0] + _NO_BREAK, sentence), []
        for number, target in enumerate(self._targets):
            service: Any = target[0]
            # Mail has a subject, and an inbox shows little else. Elsewhere a title would say the same twice.
            title = text if "mail" in str(service.service_name).lower() else ""
            if number in done or target.notify(
                text, title, body_format=NotifyFormat.TEXT, timeout=self._timeout_s
            ):
                done.add(number)
            else:
                failed.append(str(service.service_name))
        return Failure(f"{' and '.join(failed)} did not take it, or could not be reached") if failed else None

    async def aclose(self) -> None:
        """Apprise keeps no connection open."""


def targets_of(name: str, table: Notify) -> list[Apprise]:
    asset = AppriseAsset(
        app_id="Steadfence",
        app_desc="Steadfence",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        image_path_mask="",
        async_mode=False,
        storage_mode=PersistentStoreMode.MEMORY,
    )
    targets = [Apprise(url, asset=asset) for url in table.url.split()]
    if not targets or not all(map(len, targets)):
        raise UserError(
            f'Make notify.{name}.url one that Apprise knows, such as "ntfys://host/topic" or '
            '"mailtos://user:${PASSWORD}@example.com?to=dispatch@example.com".'
        )
    return targets
