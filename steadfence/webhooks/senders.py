"""Each `[webhooks.NAME]` and `[notify.NAME]` is a *sender*, named after its table. All are delivered in one way."""

from contextlib import suppress
from typing import NamedTuple, Protocol

import msgspec

from job.live_settings import KafkaSettings, Notify, Webhook
from job.settings import SettingsFile
from steadfence.webhooks.endpoint import Endpoint, Failure
from steadfence.webhooks.letters import Letter
from udfs.config.messages import BREAKER_KEY

Table = Webhook | Notify


class Receiver(Protocol):
    async def post(self, letter: Letter) -> Failure | None: ...

    async def aclose(self) -> None: ...


class _Addressed(msgspec.Struct):
    to: str | None = None


class Sender(NamedTuple):
    name: str

    @property
    def own_name(self) -> str:
        return self.name.partition(".")[2]

    @property
    def is_webhook(self) -> bool:
        return self.name.startswith("webhooks.")

    @property
    def stream(self) -> str:
        return {"breaker": "signal"}.get(self.own_name, self.own_name) if self.is_webhook else "alerts"

    @property
    def title(self) -> str:
        return f"The {self.own_name} webhook" if self.is_webhook else f"Notifying {self.own_name}"

    def group(self, kafka: KafkaSettings) -> str:
        return f"{kafka.prefix}.{self.name}"

    def wants(self, key: bytes | None, value: bytes | None) -> bool:
        if self.is_webhook:
            return self.own_name != "breaker" or key == BREAKER_KEY.encode()
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(value or b"", type=_Addressed).to == self.own_name
        return False

    def receiver(self, kafka: KafkaSettings, table: Table) -> Receiver:
        """Call it within the event loop."""
        if isinstance(table, Webhook):
            return Endpoint(table)
        from steadfence.notify.service import Service  # Apprise is slow to load

        return Service(kafka, self.own_name, table)


def senders_in(settings: SettingsFile) -> dict[Sender, Table]:
    hooks = {Sender(f"webhooks.{name}"): hook for name, hook in settings.webhooks.items()}
    return {**hooks, **{Sender(f"notify.{name}"): table for name, table in settings.notify.items()}}
