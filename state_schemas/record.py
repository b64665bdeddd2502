"""The records that every fix touches.

In the source each is a msgspec Struct. Compiled, it is a native class with the same fields and the same stored bytes,
which msgspec does not know. So use the functions here on a record, and not those of `msgspec.structs`.
"""

from typing import Any, TypeVar

from msgspec import Struct, structs

T = TypeVar("T")


class Record(Struct, array_like=True, gc=False):
    def as_row(self) -> tuple[Any, ...]:
        return structs.astuple(self)

    def __hash__(self) -> int:
        return hash(self.as_row())


def as_dict(record: Record) -> dict[str, Any]:
    return dict(zip(type(record).__struct_fields__, record.as_row(), strict=True))


def replace(original: T, **changes: Any) -> T:
    """A copy of a record or of any Struct, with these fields changed."""
    given: Any = original
    if isinstance(given, Struct):
        changed: T = structs.replace(given, **changes)  # type: ignore[assignment]
        return changed
    return type(original)(**(as_dict(given) | changes))


def to_row(record: Record) -> tuple[Any, ...]:
    """msgspec's `enc_hook`."""
    return record.as_row()


def from_row(kind: Any, row: Any) -> Any:
    """msgspec's `dec_hook`. A row of the wrong shape is refused as msgspec would refuse it."""
    try:
        return kind.from_row(row)
    except (IndexError, KeyError, AttributeError) as error:
        raise ValueError(f"not a {kind.__name__}") from error
