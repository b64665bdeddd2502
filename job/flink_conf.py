"""Where flink-conf/ is: inside the package once installed, beside it in a checkout."""

from pathlib import Path

PACKAGES = Path(__file__).resolve().parents[1]
"""The folder from which the workers import the project."""

FLINK_CONF = next(path for path in (PACKAGES / "job/flink-conf", PACKAGES / "flink-conf") if path.is_dir())
