"""What the routes share."""

from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from job.live_settings import KafkaSettings
from job.settings import SettingsFile
from steadfence.gateway.editor import Editor
from steadfence.gateway.hub import Hub
from steadfence.gateway.intake import Intake
from steadfence.gateway.turned_away import TurnedAway
from steadfence.gateway.view.database import Database
from steadfence.gateway.view.view import View
from steadfence.gateway.writer import Writer


@dataclass
class Gateway:
    settings: SettingsFile
    kafka: KafkaSettings
    admin_digest: str
    view: View
    hub: Hub
    writer: Writer
    intake: Intake
    editor: Editor
    turned_away: TurnedAway = field(default_factory=TurnedAway)

    @property
    def database(self) -> Database:
        return self.view.database


async def gateway_of(connection: HTTPConnection) -> Gateway:
    gateway: Gateway = connection.app.state.gateway
    return gateway


TheGateway = Annotated[Gateway, Depends(gateway_of)]
