"""All that the workers take from PyFlink's private API. `job.private_api` has the client's share.

Each function names the fault that it works around. Its test in tests/flink/test_workarounds.py fails once PyFlink
no longer has that fault.
"""

from collections.abc import Callable
from typing import Any


def java_state(state: Any) -> Any:
    """Java's own state, which takes bytes as they are. PyFlink's wrapper would pickle them on every use."""
    return state._state


def current_key(context: Any) -> Callable[[], str]:
    """Stands in for `get_current_key`, in which pemja misreads a key that opens with a byte-order mark.

    Java prints the key's row as `+I[key]`, in which the key does not come first.
    """
    current_row = context.get_keyed_state_backend()._keyed_state_backend.getCurrentKey
    return lambda: current_row().toString()[3:-1]
