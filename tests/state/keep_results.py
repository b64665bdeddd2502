"""Keeps the results of a run that ends in the middle of `households`, and what a resumed run then makes of them.

Once for each state format: python -m tests.state.keep_results
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from state_schemas.codec import FORMAT
from tests.state import fleet, households
from tests.state.carrying_on import keep_what_follows, resume, run
from tests.story import START


def main():
    target = Path(__file__).with_name(f"results-{FORMAT}")
    with TemporaryDirectory() as first, TemporaryDirectory() as second:
        folder, fixes = Path(first), fleet.fixes(households.trips(), START)[0]
        arguments = households.write_day(folder, "earlier", fixes, households.fences(START))
        for option, name, text in (
            ("--settings", "settings.toml", fleet.SETTINGS),
            ("--links", "links.csv", households.LINKS),
            ("--devices", "roster.csv", households.ROSTER),
            ("--appointments", "appointments.csv", households.appointments(START)),
        ):
            (folder / name).write_text(text)
            arguments += [option, name]
        run(folder, *arguments)
        shutil.copytree(folder / "out", target / "out", ignore=shutil.ignore_patterns("flink.log"))
        keep_what_follows(resume(target, Path(second)), target)


if __name__ == "__main__":
    main()
