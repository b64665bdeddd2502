"""What the live job says of a device's open visits, for the topic that outlasts the events."""

import pytest

from state_schemas.codec import Decoder, encode
from state_schemas.device import Arrivals, Slot
from state_schemas.record import replace
from tests.device.test_own_config import owned_world
from tests.device.test_weeks import WEEKS_S, logged
from tests.story import DAY, HOUR, Live, Replay, Trip, circle, ms, standing
from udfs.device.operator import ARRIVALS, DEVICE


@pytest.mark.parametrize("seed", range(10))
def test_it_always_lists_the_visits_that_the_events_leave_open(seed):
    trip, log, _ = owned_world(seed)
    run = Live(trip, log, WEEKS_S + DAY, step_s=DAY)
    assert run.stream("open")
    for presence in run.stream("open"):
        earlier = [event for event in run.events if event.seq < presence.seq]
        confirmed = {event.confirms for event in earlier}
        real = [event for event in standing(earlier) if not event.provisional or event.id in confirmed]
        left = {event.visit_id for event in real if event.type == "geofence_exit"}
        assert {(one.visit_id, one.fence_id, one.owner, one.since) for one in presence.visits} == {
            (event.visit_id, event.fence_id, event.owner, event.ts)
            for event in real
            if event.type == "geofence_enter" and event.visit_id not in left
        }


def test_the_topic_may_let_go_of_a_device_once_the_job_has():
    run = Live(Trip().park(0).drive(400), logged([circle()]), 9 * DAY, step_s=DAY)
    assert [(len(one.visits), one.erased) for one in run.stream("open")] == [
        (1, False),
        (0, False),
        (0, True),
    ]


def test_a_visit_that_an_earlier_release_left_open_is_told_of_without_a_fix():
    run = Live(Trip().park(0), logged([circle()]), HOUR, step_s=60)
    [told], slot = run.stream("open"), Decoder(Slot)(run.stored)
    slot.device.numbering = replace(slot.device.numbering, has_presence=False)
    run.track.store.set_cell("van", DEVICE, encode(slot))
    # No device slept then.
    run.track.store.timers.pop("van", None)
    run.track.store.set_timer("van", ms(HOUR + 45))
    run.track.store.set_cell("van", ARRIVALS, encode(Arrivals(ms(HOUR + 45))))
    run.restore()
    run.pass_time(ms(HOUR + 60))
    assert [one.visits for one in run.stream("open")] == [told.visits] * 2


def test_a_file_run_has_no_such_stream():
    assert Replay(Trip().park(0), [circle()]).stream("open") == []
