"""`visits` and `explain` on the live topics."""

from datetime import UTC
from uuid import uuid4

import msgspec
import pytest

from job.kafka.clients import Record, write
from job.kafka.config_log import ConfigLog
from job.kafka.topics import ensure_topics
from job.live_settings import KafkaSettings
from state_schemas.config import Appointment, Fence, Listing
from steadfence.audit.export import export
from steadfence.explain.absence import account_at
from steadfence.explain.question import Question
from steadfence.keeping.published import Scope
from steadfence.tables.folder import Folder
from steadfence.tables.period import Period
from steadfence.tables.table import Table
from tests.story import Replay, circle, ms
from tests.visits.stories import errand
from udfs.config.messages import appointment_message, fence_message, listing_message

pytestmark = pytest.mark.cluster


def test_only_the_places_and_rows_that_bear_on_the_answer_are_copied(broker, tmp_path):
    kafka = KafkaSettings(brokers=broker.address, prefix=f"t{uuid4().hex[:8]}", partitions=1)
    ensure_topics(kafka, ["fixes", "events"])
    fences = [circle(name="home", owner=owner, free_s=100) for owner in ("ann", "bob")] + [circle(x=9000)]
    roster = [Listing("van", "Blue van", person_id="ann"), Listing("car", person_id="bob")]
    booked = Appointment("slot", "van", "depot", ms(0), ms(60))
    messages = [fence_message(fence["id"], [fence]) for fence in fences]
    ConfigLog(kafka).append([*messages, *map(listing_message, roster), appointment_message(booked)])
    van = Replay(errand(), fences, config=[*roster, booked])
    write(
        kafka,
        [Record(kafka.topic("events"), 0, "van", msgspec.json.encode(one)) for one in van.stream("events")],
    )

    def copied(wanted):
        (path := tmp_path / str(wanted)).mkdir()
        export(kafka, path, wanted=wanted)
        config = Folder(path).inputs.config
        owners = [one.owner for one in config if isinstance(one, Fence)]
        return owners, [one.device_id for one in config if isinstance(one, Listing | Appointment)]

    assert copied(None) == (["ann", None], ["van"])
    assert copied(van.events[0].visit_id) == (["ann", None], ["van", "van"])
    assert copied(van.overdues[0].id) == ([None], ["van", "van"])
    assert list(Folder(tmp_path / "None").overdues()) == van.overdues
    table = Table(Folder(tmp_path / "None"), Period())
    assert (table.in_hours_s, table.billable_s) == pytest.approx((320, 220), abs=1)
    (path := tmp_path / "asked").mkdir()
    export(kafka, path, Scope(ms(0), device_ids=["van"]), is_question=True)
    told = account_at(Folder(path), Question("van", "home", ms(200), 60_000), UTC)[0]
    assert "already inside" in " ".join(told.summary) and "A private place of ann" in told.asides
    assert "bob" not in [one.owner for one in Folder(path).inputs.config if isinstance(one, Fence)]
