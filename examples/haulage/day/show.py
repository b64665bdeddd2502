"""Prints a line for each alert in a file."""

import json
import sys
from pathlib import Path

for alert in map(json.loads, Path(sys.argv[1]).read_text().splitlines()):
    print(alert["ts"][11:16], alert["device_id"], alert["type"], alert.get("fence_id", "-"))
