"""Writes down the present format: each stored record's fields in order, and the bytes of one of each."""

from pathlib import Path
from typing import get_args

from msgspec import Struct
from msgspec.structs import fields

from state_schemas.codec import FORMAT, encode
from tests.state.records import CURRENT


def structs_in(kind, found):
    if isinstance(kind, type) and issubclass(kind, Struct) and kind not in found:
        found.add(kind)
        for field in fields(kind):
            structs_in(field.type, found)
    for inner in get_args(kind):
        structs_in(inner, found)
    return found


def layout():
    stored = structs_in(tuple[*(kind for kind, _ in CURRENT.values())], set())
    return "".join(sorted(f"{one.__name__}: {' '.join(one.__struct_encode_fields__)}\n" for one in stored))


if __name__ == "__main__":
    folder = Path(__file__).parent
    (folder / f"fields-{FORMAT}.txt").write_text(layout())
    lines = (f"{name} {encode(record).hex()}\n" for name, (_, record) in CURRENT.items())
    (folder / f"format-{FORMAT}.txt").write_text("".join(lines))
