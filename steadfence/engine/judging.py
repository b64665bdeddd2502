"""Judges staged fixes as `job.file_graph` does, but for the stages of proximity and alerts."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import msgspec

from state_schemas.codec import encode
from state_schemas.config import Clock, Forget, Logged
from state_schemas.fixes import Delivery
from state_schemas.outputs import Rejected
from state_schemas.own import Claim, ForOwner
from state_schemas.times import NEVER
from steadfence.engine.runtime import MemoryStore, run_batch
from steadfence.readers.staging import Staged
from udfs.device.addressed import Addressed
from udfs.device.frames import wrap
from udfs.device.operator import Tracker
from udfs.device.watcher import Watcher
from udfs.people.ordering import Stage
from udfs.people.owner import for_owners, is_broadcast
from udfs.people.owners import Owners
from udfs.sites.site import SiteLogic

_decode_line = msgspec.json.Decoder(tuple[int, str, int, int]).decode
_decode_claims = msgspec.json.Decoder(list[tuple[str, str, int]]).decode


def judge(staged: Staged, config: Iterable[Logged], ends_at: int) -> Iterator[object]:
    """Gives the records of each stream but those two. A device's come in order."""
    track_store, site_store, records = MemoryStore(), MemoryStore(), list(config)
    tracker, sites = (
        Tracker(track_store, [], Watcher(), ends_at),
        Stage(site_store, "site", SiteLogic, ends_at),
    )
    for record in filter(is_broadcast, [*records, Clock(NEVER)]):
        tracker.take_shared(encode(record))

    def step(deliveries: Iterable[tuple[str, bytes]], watermark: int) -> Iterator[object]:
        outputs = run_batch(tracker, track_store, deliveries, watermark)
        sent = (
            (one.key, encode([one.item]))
            for one in outputs
            if isinstance(one, Addressed) and one.stage == "site"
        )
        outputs += run_batch(sites, site_store, sent, watermark)
        return (one for one in outputs if not isinstance(one, Addressed))

    waiting: Iterable[tuple[str, bytes]] = _from_owners(staged, records, ends_at)
    with staged.deliveries.open("rb") as index, staged.deliveries.with_suffix(".bin").open("rb") as contents:
        for start, lines in groupby(map(_decode_line, index), itemgetter(0)):
            yield from step(waiting, start - 1)
            waiting = [(device_id, contents.read(size)) for _, device_id, _, size in lines]
    yield from step(waiting, NEVER)


def _from_owners(staged: Staged, config: list[Logged], ends_at: int) -> Iterator[tuple[str, bytes]]:
    """What OWNER sends each device: its rows in the roster, its appointments, and its people's places."""
    store, inboxes = MemoryStore(), dict[str, list[ForOwner]]()
    owners = Owners(store, [], ends_at)
    for record in config:
        for owner, own in for_owners(record, staged.first_received_at):
            inboxes.setdefault(owner, []).append(own)
        if isinstance(record, Forget) and record.kind == "device":
            owners.take_shared(encode(record))
    for line in staged.deliveries.with_suffix(".claims").read_bytes().splitlines():
        for owner, device_id, at in _decode_claims(line):
            inboxes.setdefault(owner, []).append(Claim(device_id, at))
    for output in run_batch(owners, store, ((owner, encode(own)) for owner, own in inboxes.items())):
        assert isinstance(output, Delivery | Rejected)
        yield output.device_id or "", wrap(output)
