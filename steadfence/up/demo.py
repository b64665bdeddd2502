"""The simulated town, live and for ever."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from job.settings import load_settings
from steadfence.cli import fences, roads
from steadfence.sending import send_fixes
from steadfence.simulate import Fleet, Scenario, write_fleet

_MONTH_S = 31 * 86_400


def play(folder: Path) -> None:
    settings, pushed = folder / "settings.toml", folder / "has-town"
    # Only once, since a later push would undo the edits made in between.
    if not pushed.exists():
        with TemporaryDirectory() as town:
            write_fleet(Fleet(Scenario(seconds=1)), Path(town))
            fences.push([Path(town, "fences.geojson")], settings=settings)
            roads.push(Path(town, "roads.geojson"), settings=settings)
        pushed.touch()
    while True:
        start = int(time.time()) * 1000
        scenario = Scenario(
            devices=30, seconds=_MONTH_S, start=start, intervals_s=(1, 1, 2, 5), dropout_share=0.1
        )
        send_fixes(load_settings(settings).kafka, Fleet(scenario).fixes(), paced=True)


if __name__ == "__main__":
    play(Path(sys.argv[1]))
