"""A key's cold state, which the usual fix never touches."""

from contextlib import suppress
from typing import Protocol

from state_schemas.codec import UnknownFormatError


class StoreError(Exception):
    """The state could not be read or written, which is no fault of the logic."""


def is_logic_fault(error: Exception) -> bool:
    """Whether it would happen again on any replay, so that a restart is no cure, and others can go on."""
    return not isinstance(error, StoreError | UnknownFormatError | MemoryError | OSError | ImportError)


class Pages(Protocol):
    """Numbered pages of bytes. A `dict` will do."""

    def __getitem__(self, number: int, /) -> bytes: ...

    def __setitem__(self, number: int, page: bytes, /) -> None: ...

    def __delitem__(self, number: int, /) -> None: ...


class Draft:
    """Pages whose changes wait for `save`: one call may rewrite an index many times, or fail halfway."""

    def __init__(self, stored: Pages) -> None:
        self._stored = stored
        self._unsaved: dict[int, bytes | None] = {}

    def __getitem__(self, number: int) -> bytes:
        page = self._unsaved[number] if number in self._unsaved else self._stored[number]
        if page is None:
            raise KeyError(number)
        return page

    def __setitem__(self, number: int, page: bytes) -> None:
        self._unsaved[number] = page

    def __delitem__(self, number: int) -> None:
        self._unsaved[number] = None

    def save(self) -> None:
        for number, page in self._unsaved.items():
            if page is not None:
                self._stored[number] = page
            else:
                with suppress(KeyError):  # It may never have been saved.
                    del self._stored[number]
        self._unsaved.clear()

    def discard(self) -> None:
        self._unsaved.clear()
