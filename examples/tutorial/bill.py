"""Price a table of visits by each site's `eur_per_hour`: python bill.py visits.csv"""

import csv
import sys
from collections import defaultdict
from pathlib import Path


def bill(visits: Path) -> None:
    hours: dict[tuple[str, float], float] = defaultdict(float)
    with visits.open(encoding="utf-8-sig", newline="") as file:
        for visit in csv.DictReader(file):
            hours[visit["fence_id"], float(visit["metadata.eur_per_hour"])] += float(visit["length_s"]) / 3600
    for (site, rate), spent in sorted(hours.items()):
        print(f"{site}: {spent:.2f} h at {rate:.2f} = {spent * rate:.2f} EUR")


if __name__ == "__main__":
    bill(Path(sys.argv[1]))
