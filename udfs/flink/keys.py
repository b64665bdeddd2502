"""An id as Flink's key, and the way back. State is stored under these keys, so they cannot change.

Before format 3, keys reached Python as Java's text. pemja raised at some that begin with U+FFFE, so those are escaped.
"""

_SWAPPED = "\ufffe"
_ESCAPE = " "
"""No id begins with it."""


def key_for(name: str) -> str:
    if name.startswith(_SWAPPED):
        try:
            name.encode("utf-16-le").decode("utf-16")
        except UnicodeDecodeError:
            return _ESCAPE + name
    return _ESCAPE + name if name.startswith(_ESCAPE) else name


def name_in(key: str) -> str:
    return key[1:] if key.startswith(_ESCAPE) else key
