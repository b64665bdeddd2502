"""An id as Flink's key, and the way back.

pemja reads Java's text as UTF-16 that may open with a byte-order mark (`JcpPyString_FromJString`). So it drops a
leading U+FEFF, and after a leading U+FFFE it swaps the bytes of the rest, or raises. All other text arrives whole, as
does all that goes from Python to Java. Of what Java hands to Python, only a key begins with a sender's text.
"""

from collections.abc import Callable
from typing import Any

from udfs.flink.private_api import current_key

_SWAPPED = "\ufffe"
_ESCAPE = " "
"""No id begins with it."""


def key_for(name: str) -> str:
    """The name itself, unless pemja would raise at the record that carries it. No state was ever stored under those."""
    if (first := name[:1]) == _SWAPPED:
        try:
            name.encode("utf-16-le").decode("utf-16")
        except UnicodeDecodeError:
            return _ESCAPE + name
    return _ESCAPE + name if first == _ESCAPE else name


def name_in(key: str) -> str:
    return key.removeprefix(_ESCAPE)


def current_name(context: Any) -> Callable[[], str]:
    key = current_key(context)
    return lambda: name_in(key())
