"""Takes the fixes topic into the view: each device's last position, and its recent track."""

from copy import copy

import msgspec

from state_schemas.fixes import Delivery, Fix
from state_schemas.settings import Settings
from state_schemas.times import BEGINNING_OF_TIME, to_iso
from steadfence.gateway.view.custody import custody_of, note_holder, save_heard
from steadfence.gateway.view.database import Connection
from steadfence.gateway.view.forgotten import erase_unstamped, forgotten_at
from steadfence.gateway.view.items import Item
from udfs.admission.messages import decode_message

SLOT_MS, SLOTS = 5000, 719
"""A track has a fix for each 5 s of the last hour. A slower device's goes further back, since 719 is prime."""
_MOST_AHEAD_MS = Settings().max_ahead_s * 1000


def take_fixes(view: Connection, payload: bytes | None, logged_at: int, wanted: bool) -> list[Item]:
    """If they are `wanted`, it gives each device's newest to pass on."""
    deliveries = (one for one in decode_message(payload, logged_at, "") if isinstance(one, Delivery))
    newest = [(one.device_id, _take(view, one.device_id, one.fixes, logged_at)) for one in deliveries]
    return [_item(device_id, fix) for device_id, fix in newest if fix and wanted]


def _take(view: Connection, device_id: str, fixes: list[Fix], logged_at: int) -> Fix | None:
    """Writes on each fix whose it is. Returns the one that is now the device's position, if any is."""
    custody, gone_at, usable = custody_of(view, device_id), forgotten_at(view, device_id), []
    known = view.execute(
        "SELECT ts, received_at FROM devices WHERE device_id = ? AND ts NOT NULL", [device_id]
    ).fetchone()
    newest_ts, heard = known[0] if known else BEGINNING_OF_TIME, list(map(copy, custody.heard))
    for fix in sorted(fixes, key=lambda fix: fix.ts):
        if (ts := min(fix.ts, logged_at)) >= gone_at and fix.ts <= logged_at + _MOST_AHEAD_MS:
            fix.person_id = custody.hear(fix, newest_ts)
            if not fix.person_id or ts >= forgotten_at(view, None, fix.person_id):
                usable.append(fix)
    view.executemany(
        """INSERT INTO tracks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
        ON CONFLICT DO UPDATE SET ts = ?3, lat = ?4, lon = ?5, accuracy_m = ?6, person_id = ?7 WHERE ts < ?3""",
        [
            (device_id, fix.ts // SLOT_MS % SLOTS, fix.ts, fix.lat, fix.lon, fix.accuracy_m, fix.person_id)
            for fix in usable
        ],
    )
    # A position that was dated after its own receipt gives way to any from after that receipt.
    placed_at = min(known) if known else BEGINNING_OF_TIME
    newest = max((fix for fix in usable if fix.ts > placed_at), key=lambda fix: fix.ts, default=None)
    if newest:
        view.execute(
            """INSERT INTO devices (device_id, person_id, ts, lat, lon, accuracy_m, received_at, seen_at)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7) ON CONFLICT DO UPDATE
            SET person_id = ?2, ts = ?3, lat = ?4, lon = ?5, accuracy_m = ?6, received_at = ?7,
                seen_at = max(seen_at, ?7)""",
            [device_id, newest.person_id, newest.ts, newest.lat, newest.lon, newest.accuracy_m, logged_at],
        )
    if custody.heard != heard:
        save_heard(view, device_id, custody.heard)
        erase_unstamped(view, device_id, custody)
    if custody.heard != heard or not known:
        note_holder(view, device_id, custody)
    return newest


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
