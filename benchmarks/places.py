"""The cost of a fix among a million private places, against a thousand. See benchmarks/README.md.

python benchmarks/places.py [--people N]
"""

import argparse
import json
import os
import re
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from fleet import Fleet
from rig import Rig
from stack import a_broker, a_cluster, a_job

from job.kafka.topic_settings import best_config
from state_schemas.config import Link
from udfs.config.messages import fence_message, link_message

EDITS_A_SECOND = 20


@dataclass(frozen=True)
class City(Fleet):
    """Each person has two places, in the same hundred blocks. The first few carry the fleet's devices."""

    people: int = 500

    def place(self, person, name, radius_m=80):
        feature = self.feature((person * 7 + len(name)) * 2 % self.fences, radius_m)
        return feature | {"id": name, "properties": feature["properties"] | {"owner": f"p{person:06}"}}

    def features(self):
        return (self.place(person, name) for person in range(self.people) for name in ("home", "school"))

    def messages(self, start_ms):
        for ts, value in super().messages(start_ms):
            yield ts, value[:-1] + b',"person_id":"p%s"}' % value[21:27]


def edit_others(rig, done):
    """Edits and links of people who carry no device."""
    city = rig.fleet
    for number in count(city.devices, 2):
        if done.wait(1 / EDITS_A_SECOND):
            return
        rig.log_config(fence_message("home", [city.place(number, "home", 90)]))
        rig.log_config(link_message(Link(f"p{number:06}", f"p{number + 1:06}")))


def rates(rig, seconds, editing):
    """In turns with and without other people's edits, if `editing`."""
    progress, found = rig.fed_product(), []
    turns = (False, True, False) if editing else (False,)
    for number, edits in enumerate(turns, 1):
        done = threading.Event()
        editor = threading.Thread(target=edit_others, args=[rig, done])
        if edits:
            editor.start()
        found.append(rig.rate(progress, seconds, number / len(turns)))
        done.set()
    return found


def peak_mb(cluster):
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in cluster.task_managers)
    return max(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses) / 1024


def push_one(rig):
    """As a user would, once the topic has a real job's settings."""
    rig.set_config_topic(best_config("config"))
    with TemporaryDirectory() as folder:
        Path(folder, "gym.geojson").write_text(json.dumps(rig.fleet.place(7, "gym")))
        Path(folder, "live.toml").write_text(
            f'[kafka]\nbrokers = "{rig.kafka.brokers}"\nprefix = "{rig.kafka.prefix}"\n'
        )
        command = [Path(sys.executable).with_name("steadfence"), "fences", "push", "gym.geojson"]
        began, environment = time.monotonic(), os.environ | {"STEADFENCE_SETTINGS": "live.toml"}
        said = subprocess.check_output(
            command, cwd=folder, env=environment, stderr=subprocess.STDOUT, text=True
        )
        return f"Pushing one more took {time.monotonic() - began:.1f} s, and printed: {said.strip()}"


def main(people, seconds):
    with a_broker() as broker, a_cluster() as cluster:
        rig = Rig(broker, City(devices=500, fences=100, seconds=4500, people=people), ahead_s=3600)
        began = time.monotonic()
        with a_job(cluster, rig.kafka):
            rig.load_fences()
            print(f"{2 * people:,} places were loaded in {time.monotonic() - began:.0f} s", flush=True)
            before, edited, after = rates(rig, seconds, editing=True)
        print(f"The TaskManager's memory peaked at {peak_mb(cluster):,.0f} MB", flush=True)
        few = Rig(broker, City(devices=500, fences=100, seconds=2000))
        with a_job(cluster, few.kafka):
            few.load_fences()
            [least] = rates(few, 1.5 * seconds, editing=False)
        many = 2 / (1 / before + 1 / after)
        print(f"{1000:>9,} places {least:8,.0f} fixes/s")
        print(f"{2 * people:>9,} places {many:8,.0f} fixes/s: a fix costs {least / many:.2f} ×")
        print(f"and others' edits {edited:8,.0f} fixes/s: a fix costs {many / edited:.2f} × that", flush=True)
        print(push_one(rig))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--people", type=int, default=500_000)
    parser.add_argument("--seconds", type=int, default=30, help="Of each measurement, at most.")
    options = parser.parse_args()
    main(options.people, options.seconds)
