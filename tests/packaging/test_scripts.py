import runpy

import pytest

from job.flink_conf import PACKAGES

SCRIPTS = sorted(path for folder in ("benchmarks", "examples") for path in (PACKAGES / folder).rglob("*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_each_benchmark_and_example_imports(script, monkeypatch):
    monkeypatch.syspath_prepend(script.parent)  # as Python does for a script
    assert any(map(callable, runpy.run_path(str(script)).values()))
