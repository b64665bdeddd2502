"""A key's cold state, which the usual fix never touches."""

from contextlib import suppress
from typing import Protocol

from state_schemas.codec import UnknownFormatError
from udfs.storage.store import Store


class StoreError(Exception):
    """The state could not be read or written, which is no fault of the logic."""


def is_logic_fault(error: Exception) -> bool:
    """Whether the error would recur on every replay. A restart cannot fix such an error, so the step is set aside
    instead."""
    return not isinstance(error, StoreError | UnknownFormatError | MemoryError | OSError | ImportError)


class Pages(Protocol):
    """Numbered pages of bytes. A `dict` will do."""

    def __getitem__(self, number: int, /) -> bytes: ...

    def __setitem__(self, number: int, page: bytes, /) -> None: ...

    def __delitem__(self, number: int, /) -> None: ...


class StoredPages:
    """One key's pages in the store."""

    def __init__(self, store: Store, key: str) -> None:
        self._store, self._key = store, key

    def __getitem__(self, number: int) -> bytes:
        if (page := self._store.page(self._key, number)) is None:
            raise KeyError(number)
        return page

    def __setitem__(self, number: int, page: bytes) -> None:
        self._store.set_page(self._key, number, page)

    def __delitem__(self, number: int) -> None:
        self._store.set_page(self._key, number, None)


class Draft:
    """Pages whose changes are buffered until `save`, so that repeated writes are cheap and failed work can be
    discarded."""

    def __init__(self, stored: Pages) -> None:
        self._stored = stored
        self._unsaved: dict[int, bytes | None] | None = None

    def __getitem__(self, number: int) -> bytes:
        page = self._unsaved[number] if self._unsaved and number in self._unsaved else self._stored[number]
        if page is None:
            raise KeyError(number)
        return page

    def __setitem__(self, number: int, page: bytes) -> None:
        self._note(number, page)

    def __delitem__(self, number: int) -> None:
        self._note(number, None)

    def _note(self, number: int, page: bytes | None) -> None:
        if self._unsaved is None:
            self._unsaved = {}
        self._unsaved[number] = page

    def save(self) -> None:
        if self._unsaved is not None:
            for number, page in self._unsaved.items():
                if page is not None:
                    self._stored[number] = page
                else:
                    with suppress(KeyError):  # It may never have been saved.
                        del self._stored[number]
            self._unsaved = None

    def discard(self) -> None:
        self._unsaved = None
