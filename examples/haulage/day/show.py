"""Prints a line for each alert in a file."""

import json
import sys
from pathlib import Path


def main(path):
    for alert in map(json.loads, Path(path).read_text().splitlines()):
        print(alert["ts"][11:16], alert["device_id"], alert["type"], alert.get("fence_id", "-"))


if __name__ == "__main__":
    main(sys.argv[1])
