"""The OsmAnd protocol's parameters, from a query or a form, under the product's column names."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from udfs.admission.names import KNOT_MPS
from udfs.admission.values import Refusal, read_number


def osmand_record(given: Mapping[str, str], now: int) -> dict[str, Any]:
    lat, _, lon = given.get("location", "").partition(",")
    record = {
        "device_id": given.get("id") or given.get("deviceid"),
        "ts": given.get("timestamp") or now,
        "lat": given.get("lat") or lat,
        "lon": given.get("lon") or lon,
        "accuracy_m": _measure(given.get("accuracy")),
        "speed_mps": _measure(given.get("speed"), KNOT_MPS),
        "heading_deg": _measure(given.get("bearing") or given.get("heading")),
        "valid": given.get("valid"),
    }
    return {name: value for name, value in record.items() if value not in (None, "")}


def _measure(text: str | None, factor: float = 1) -> float | None:
    """The number times `factor`, or None if it cannot be read.

    An app sends a URL placeholder that it does not support unchanged, such as `{7}`. The fix is still usable.
    """
    with suppress(Refusal):
        if (number := read_number("", text)) is not None:
            return number * factor
    return None
