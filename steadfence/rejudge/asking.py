"""`rejudge` of the live job's history, and of a folder of results."""

import shutil
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from zlib import crc32

import msgspec
import pyarrow as pa

from job.errors import UserError
from job.kafka.clients import Record, write
from job.kafka.logged_config import edits_in, releases_in
from job.kafka.topics import ensure_topics, partitions_of
from job.live_settings import KafkaSettings
from state_schemas.config import Fence
from state_schemas.config_lines import config_lines
from state_schemas.record import replace
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from steadfence.audit.boxes import boxes_of, devices_near, last_named
from steadfence.audit.erasing import recall
from steadfence.audit.export import Export
from steadfence.audit.segments import ROWS, of_devices
from steadfence.fence_names import key_in, label_of
from steadfence.inputs import Inputs
from steadfence.keeping.fixes import kept_fixes
from steadfence.keeping.published import Scope
from steadfence.rejudge.comparing import LEAD_IN_MS, Answer, Question, compare, starts_of, todays
from steadfence.run import adding
from steadfence.run.bookmark import bookmark_of, save_bookmark
from steadfence.streams import REJUDGED
from steadfence.tables import visits_of
from steadfence.tables.choice import Choice
from steadfence.tables.folder import Folder
from steadfence.what_if import redrawn
from udfs.storage.carried import CarriedState


class Asked(NamedTuple):
    since: int
    fences: Sequence[str] = ()
    devices: Sequence[str] = ()
    apply: bool = False


def of_the_live_job(kafka: KafkaSettings, history: Path | None, asked: Asked) -> Answer:
    with TemporaryDirectory(prefix="steadfence-") as scratch:
        copy = Export(kafka, history, path := Path(scratch))
        entries = list(copy.log.entries())
        copy.inputs.save(config := edits_in(entries), copy.ends_at, releases_in(entries))
        copy.copy_records(Scope(asked.since, NEVER, asked.devices or None))
        copy.copy_fixes([])
        folder = Folder(path)
        with kept_fixes(kafka, history) as kept:
            question = _question(folder, asked, todays(config, copy.log.now()), boxes := kept.boxes())
            first = (
                min([asked.since, *starts_of(folder, asked.since, question.device_ids).values()]) - LEAD_IN_MS
            )
            names = [
                last_named(of_devices(boxes, question.device_ids), one, first)
                for one in ("person_id", "group")
            ]
            recall(names[0], copy.erased)
            copy.copy_fixes(
                chain(map(_as_fixes, names), kept.rows(first, NEVER, copy.ends_at, question.device_ids))
            )
        answer = compare(folder, question, path / "staged", copy.log.now())
    if asked.apply and answer.records:
        ensure_topics(kafka, [REJUDGED])
        topic, partitions = kafka.topic(REJUDGED), len(partitions_of(kafka, REJUDGED))
        keyed = (((one.device_id or "").encode(), msgspec.json.encode(one)) for one in answer.records)
        write(kafka, (Record(topic, crc32(key) % partitions, key, value) for key, value in keyed))
    return answer


def _as_fixes(names: pa.Table) -> pa.Table:
    """They are too early to be judged, and only say whom and which group a device had named."""
    rows = ({"lat": 0.0, "lon": 0.0, "received_at": one["ts"]} | one for one in names.to_pylist())
    return pa.Table.from_pylist(list(rows), ROWS)


def of_a_folder(path: Path, asked: Asked, drawn: Sequence[Fence] = ()) -> Answer:
    """The fences that are `drawn` take the place of their namesakes, and stay so when the folder is resumed."""
    if private := next((fence for fence in drawn if fence.owner), None):
        raise UserError(
            f"{label_of(private.key)} is a private place. Give it to `run --resume`, with an effective_at in the past."
        )
    Folder(path)
    with adding.alone_in(path), TemporaryDirectory(prefix="steadfence-") as scratch:
        folder = Folder(path)
        known = {fence.version for fence in todays(folder.inputs.config, folder.ends_at + 1)}
        edits = [
            replace(fence, starts_at=folder.ends_at + 1)
            for fence in todays(drawn, NEVER)
            if fence.version not in known
        ]
        fences = todays([*folder.inputs.config, *edits], folder.ends_at + 1)
        answer = _compared(folder, _question(folder, asked, fences, _boxes(folder)), Path(scratch))
        if asked.apply:
            _add(folder, answer, edits, Path(scratch), is_news=True)
    return answer


def put_right(path: Path, fences: Sequence[Fence], scratch: Path) -> Answer | None:
    """After `run --resume` with these fences: judges the past again where one has an `effective_at` in it."""
    folder = Folder(path)
    catalog, since = folder.inputs.catalog, dict[str, int]()
    for fence in fences:
        version = catalog.at(fence.key, fence.starts_at)
        had = version.fence.version if version and version.is_drawn else None
        if BEGINNING_OF_TIME < fence.starts_at <= folder.ends_at and had != (
            fence.version if fence.parts else None
        ):
            since[fence.key] = min(fence.starts_at, since.get(fence.key, NEVER))
    if not since:
        return None
    known = [one for one in folder.inputs.config if isinstance(one, Fence)]
    edits = [
        edit
        for key, start in since.items()
        for edit in redrawn(
            [one for one in known if one.starts_at >= start],
            [],
            [one for one in fences if one.key == key],
            start,
        )
        if isinstance(edit, Fence)
    ]
    asked = Asked(min(since.values()), [label_of(key) for key in since])
    answer = _compared(
        folder, _question(folder, asked, [*known, *edits], _boxes(folder), set(since)), scratch
    )
    _add(folder, answer, edits, scratch, is_news=False)
    return answer


def _question(
    folder: Folder, asked: Asked, fences: list[Fence], boxes: pa.Table, keys: set[str] | None = None
) -> Question:
    choice = Choice(fences=asked.fences)
    if keys is None:
        keys = {fence.key for fence in fences if choice.takes_fence((fence.id, label_of(fence.key)))}
        for name in sorted(choice.unseen_fences):
            raise UserError(
                f"There is no fence {name!r} now. Check its id. The visits of a removed one stay as they are."
            )
    device_ids = set(asked.devices) or None
    if asked.fences:
        placed = boxes.filter(boxes["west"].is_valid())
        near = devices_near(
            placed, (box for fence in fences if fence.key in keys for box in fence.boxes), asked.since
        )
        visits = visits_of((one for one in folder.events() if key_in(one) in keys), NEVER)
        near.update(visit.device_id for visit in visits if visit.ends_at >= asked.since)
        device_ids = near & (device_ids or near)
    return Question(asked.since, fences, keys, device_ids, is_whole=not asked.fences)


def _boxes(folder: Folder) -> pa.Table:
    tables = (pa.Table.from_batches([batch]) for batch in folder.fix_batches())
    return pa.concat_tables([boxes_of(ROWS.empty_table()), *map(boxes_of, tables)])


def _compared(folder: Folder, question: Question, scratch: Path) -> Answer:
    return compare(folder, question, scratch / "staged", max(time.time_ns() // 1_000_000, folder.ends_at))


def _add(folder: Folder, answer: Answer, edits: list[Fence], scratch: Path, is_news: bool) -> None:
    """If the edits are news to the job's state, the next run that resumes is told of them."""
    new, inputs = Inputs(scratch / "added"), folder.inputs
    new.folder.mkdir(parents=True)
    more = {
        folder.path / f"{REJUDGED}.jsonl": msgspec.json.Encoder().encode_lines(answer.records),
        inputs.logs[0]: config_lines(edits),
    }
    keep = {}
    for path, content in more.items():
        if content:
            name = path.relative_to(folder.path).as_posix()
            (new.folder.parent / name).write_bytes(content)
            keep[name] = path.stat().st_size if path.exists() else 0
    if is_news and edits and inputs.state_path.exists():
        bookmark = bookmark_of(folder.path)
        with closing(CarriedState(Path(shutil.copyfile(inputs.state_path, new.state_path)))) as carried:
            save_bookmark(carried, replace(bookmark, config=[*bookmark.config, *edits]))
    if keep:
        adding.add(folder.path, new.folder.parent, keep)
