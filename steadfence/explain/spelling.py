"""Times, lengths and depths as a person says them."""

from datetime import tzinfo

from steadfence.tables.period import local


def when(ms: int, zone: tzinfo) -> str:
    moment = local(ms, zone)
    fraction = f".{ms % 1000:03}".rstrip("0").rstrip(".")
    return f"{moment:%Y-%m-%d %H:%M:%S}{fraction} {moment:%Z}"


def to_the_second(ms: int, zone: tzinfo) -> str:
    """The fraction is cut off and not rounded, as on a clock, and as the pages do."""
    return when(ms // 1000 * 1000, zone)


def lasting(seconds: float) -> str:
    minutes, rest_ms = divmod(round(seconds * 1000), 60_000)
    hours, minutes = divmod(minutes, 60)
    parts = [
        f"{amount:,g} {unit}"
        for amount, unit in ((hours, "h"), (minutes, "min"), (rest_ms / 1000, "s"))
        if amount
    ]
    return " ".join(parts) or "0 s"


def deep(depth_m: float) -> str:
    if round(depth_m, 1) == 0:
        return "on the line"
    return f"{abs(depth_m):,.1f} m {'inside' if depth_m > 0 else 'outside'}"


def signed(depth_m: float) -> str:
    return f"{round(depth_m, 1) + 0.0:+,.1f}"


def counted(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}"
