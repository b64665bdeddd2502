"""How a process says that it has found damage and mended it. `up` repeats these lines from its parts' logs."""

import sys

PREFIX = "Repair: "


def report_repair(text: str) -> None:
    print(f"{PREFIX}{' '.join(text.splitlines())}", file=sys.stderr, flush=True)
