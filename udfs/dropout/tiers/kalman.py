"""filterpy's KalmanFilter, imported when the first dropout needs it: it brings scipy, which takes a second."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from typing import Any


@cache
def kalman_filter_class() -> Any:
    # On a thread that the JVM made, scipy's import waits for ever for the interpreter lock that it holds.
    with ThreadPoolExecutor(1) as own_thread:
        return own_thread.submit(import_module, "filterpy.kalman").result().KalmanFilter
