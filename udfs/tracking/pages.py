"""A device's cold state, which the usual fix never touches."""

from typing import Protocol


class Pages(Protocol):
    """Numbered pages of bytes. A `dict` will do."""

    def __getitem__(self, number: int, /) -> bytes: ...

    def __setitem__(self, number: int, page: bytes, /) -> None: ...

    def __delitem__(self, number: int, /) -> None: ...
