"""filterpy's KalmanFilter, without the rest of filterpy.

Importing any part of the package imports scipy.stats. That takes over a second, and in Flink's thread mode,
where Python is embedded in the JVM, it never returns. The filter needs scipy only for likelihoods,
which nothing here asks for, so its file is run alone. `sys.modules` is left as it was.
"""

import builtins
from functools import cache
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any


@cache
def kalman_filter_class() -> Any:
    siblings = {
        "filterpy.common": _run("common/helpers.py", {}),
        "filterpy.stats": SimpleNamespace(logpdf=None),
    }
    return _run("kalman/kalman_filter.py", siblings).KalmanFilter


def _run(file: str, siblings: dict[str, object]) -> ModuleType:
    def importing(name: str, *rest: Any, **named: Any) -> object:
        return siblings.get(name) or builtins.__import__(name, *rest, **named)

    package = find_spec("filterpy")
    if not (package and package.origin):
        raise ModuleNotFoundError("No module named 'filterpy'")
    module = ModuleType(Path(file).stem)
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": importing}
    SourceFileLoader(module.__name__, str(Path(package.origin).parent / file)).exec_module(module)
    return module
