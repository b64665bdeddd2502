"""Why a fence is refused."""

import reprlib

_SHORT = reprlib.Repr()
_SHORT.maxstring = 60
_SHORT.maxlevel = 2


class FenceError(Exception):
    """The features cannot be a fence. The message names the cause and the remedy."""


class SettingError(FenceError):
    """The fence sets something to a value that it cannot have."""


def quoted(value: object) -> str:
    """A user's value, short and printable."""
    return "a huge number" if isinstance(value, int) and value.bit_length() > 256 else _SHORT.repr(value)
