"""How deep a JSON message may be."""

from typing import Any

MAX_NESTING = 64
"""This is far below the parser's own limit, which varies with the depth of the caller's stack."""


def too_deep(payload: bytes, value: object) -> bool:
    """`value` is what the payload parses to."""
    if payload.count(b"[") + payload.count(b"{") <= MAX_NESTING:
        return False
    level: list[Any] = [[value]]
    for _ in range(MAX_NESTING + 1):
        inner = (item for box in level for item in (box.values() if type(box) is dict else box))
        level = [item for item in inner if type(item) is list or type(item) is dict]
        if not level:
            return False
    return True
