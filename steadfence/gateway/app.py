"""The ASGI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from starlette.types import Lifespan

from job.kafka.topics import ensure_topics
from job.settings import SettingsFile
from state_schemas.release import VERSION
from steadfence.gateway.access import AsAnyone
from steadfence.gateway.addresses import decode_ids, routed_by_segments
from steadfence.gateway.archiving import keep_archiving
from steadfence.gateway.context import Gateway
from steadfence.gateway.description import described
from steadfence.gateway.editor import Editor
from steadfence.gateway.guard import Guard
from steadfence.gateway.hub import Hub
from steadfence.gateway.intake import Intake
from steadfence.gateway.mqtt import MqttSource
from steadfence.gateway.problems import answer_in_json, refusals
from steadfence.gateway.routes import (
    console,
    day,
    dispatch,
    fence_file,
    fences,
    fixes,
    forget,
    health,
    people,
    present,
    rejudge,
    rows,
    stream,
    tokens,
    visits,
)
from steadfence.gateway.tokens import digest_of
from steadfence.gateway.view.view import View
from steadfence.gateway.writer import Writer

ROUTERS: list[APIRouter] = [
    fixes.router,
    dispatch.router,
    present.router,
    people.router,
    visits.router,
    day.router,
    rejudge.router,
    health.router,
    stream.router,
    fences.router,
    fence_file.router,
    rows.router,
    tokens.router,
    forget.router,
    console.router,
]
"""An id may hold a slash, so `/v1/fences/{id}/inside` must come before `/v1/fences/{id}`."""


def app_of(settings: SettingsFile, folder: Path, admin_token: str, is_local: bool = True) -> FastAPI:
    kafka, mqtt = settings.kafka, settings.mqtt
    ensure_topics(kafka)
    writer, view = Writer(kafka), View(kafka, folder, settings.history)
    intake, editor = Intake(kafka.topic("fixes"), view, settings.tracking), Editor(kafka, view, writer)
    gateway = Gateway(settings, kafka, digest_of(admin_token), view, Hub(), writer, intake, editor)
    sources = [MqttSource(mqtt, gateway)] if mqtt else []

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        gateway.view.on_items = lambda items: loop.call_soon_threadsafe(gateway.hub.publish, items)
        gateway.view.is_wanted = lambda name: gateway.hub.listeners[name] > 0
        gateway.view.start()
        tasks = [asyncio.create_task(source.run()) for source in sources]
        tasks.append(asyncio.create_task(keep_archiving(settings, view)))
        app.state.is_broken = lambda: view.is_broken or any(task.done() for task in tasks)
        yield
        for task in tasks:
            task.cancel()
        gateway.view.stop()

    app = routed_app(lifespan)
    app.state.gateway = gateway
    app.add_middleware(Guard, gateway, is_local)
    return app


def routed_app(lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    """The routes alone, which can be described with no Kafka."""
    app = FastAPI(
        title="Steadfence",
        version=VERSION,
        lifespan=lifespan,
        openapi_url=None,
        redirect_slashes=False,
        dependencies=[Depends(decode_ids)],
        generate_unique_id_function=lambda route: route.name,
    )
    answer_in_json(app)
    app.add_middleware(routed_by_segments)
    app.add_middleware(fixes.shortcut)
    for router in ROUTERS:
        app.include_router(router, responses=refusals(400, 401, 403, 413, 429, 503))
    app.include_router(health.open_router)
    app.include_router(console.open_router)

    @app.get("/openapi.json", include_in_schema=False)
    async def description(grant: AsAnyone) -> dict[str, Any]:
        return described(app)

    return app
