"""Takes the fixes topic into the view: each device's last position, and its recent track."""

import msgspec

from state_schemas.fixes import Delivery, Fix
from state_schemas.settings import Settings
from state_schemas.times import to_iso
from steadfence.gateway.view.database import Connection
from steadfence.gateway.view.forgotten import forget_traces, forgotten_at
from steadfence.gateway.view.items import Item
from udfs.admission.messages import decode_message

SLOT_MS, SLOTS = 5000, 719
"""A track has a fix for each 5 s of the last hour. A slower device's goes further back, since 719 is prime."""
_TRACES_MS = 3_600_000
"""A fix can cause a change of signal this much later."""
_MOST_AHEAD_MS = Settings().max_ahead_s * 1000


def take_fixes(view: Connection, payload: bytes | None, logged_at: int, wanted: bool) -> list[Item]:
    """If they are `wanted`, it gives each device's newest to pass on."""
    items = []
    for delivery in decode_message(payload, logged_at, ""):
        if isinstance(delivery, Delivery):
            device_id = delivery.device_id
            usable = []
            for fix in delivery.fixes:
                if fix.ts <= (at := forgotten_at(view, device_id, fix.person_id or device_id)):
                    forget_traces(view, device_id, min(at, logged_at + _TRACES_MS))
                elif fix.ts <= logged_at + _MOST_AHEAD_MS:
                    usable.append(fix)
            view.executemany(
                """INSERT INTO tracks VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                ON CONFLICT DO UPDATE SET ts = ?3, lat = ?4, lon = ?5, accuracy_m = ?6 WHERE ts < ?3""",
                [
                    (device_id, fix.ts // SLOT_MS % SLOTS, fix.ts, fix.lat, fix.lon, fix.accuracy_m)
                    for fix in usable
                ],
            )
            newest = max(usable, key=lambda fix: fix.ts, default=None)
            if newest and _is_latest(view, device_id, newest, logged_at) and wanted:
                items.append(_item(device_id, newest))
    return items


def _is_latest(view: Connection, device_id: str, fix: Fix, logged_at: int) -> bool:
    noted = view.execute(
        """INSERT INTO devices (device_id, person_id, ts, lat, lon, accuracy_m, received_at, seen_at)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7) ON CONFLICT DO UPDATE
        SET person_id = coalesce(?2, person_id), ts = ?3, lat = ?4, lon = ?5, accuracy_m = ?6, received_at = ?7,
            seen_at = max(seen_at, ?7)
        WHERE ts IS NULL OR ts < ?3""",
        [device_id, fix.person_id, fix.ts, fix.lat, fix.lon, fix.accuracy_m, logged_at],
    )
    return noted.rowcount > 0


def _item(device_id: str, fix: Fix) -> Item:
    fields = {
        "device_id": device_id,
        "person_id": fix.person_id,
        "ts": to_iso(fix.ts),
        "lat": fix.lat,
        "lon": fix.lon,
    }
    return Item(
        "fixes",
        msgspec.json.encode(fields | {"accuracy_m": fix.accuracy_m}).decode(),
        device_id,
        fix.person_id,
    )
