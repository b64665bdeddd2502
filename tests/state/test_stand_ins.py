"""Release 0.2.0 took a device that was nobody's for the person of the same id. One that it tracked so stays theirs."""

import pytest

from state_schemas.codec import Decoder, encode
from state_schemas.config import Clock
from state_schemas.device import Slot
from state_schemas.own import Claim
from state_schemas.times import NEVER
from tests.story import HOUR, START, Driver, Trip, circle, config_of, ms
from udfs.device.operator import DEVICE


@pytest.mark.parametrize(("stored_by_format_2", "kinds"), [(True, ["enter", "exit"]), (False, [])])
def test_it_keeps_that_persons_places_only_if_it_had_them(stored_by_format_2, kinds):
    trip = Trip("ann").park(600).wait(60).drive(0).park(0, seconds=100).drive(600).park(600)
    job = Driver("ann", NEVER)
    job.configure([*config_of([circle(name="home", owner="ann")]), Clock(NEVER)])
    job._to_owners([("ann", encode([Claim("ann", START)]))])  # As every such device did then.
    job.deliver(trip.fixes[:20])
    job.pass_time(ms(30))

    slot = Decoder(Slot)(job.stored)
    slot.device.heard.predates_tenures = stored_by_format_2
    job.track.store.set_cell("ann", DEVICE, encode(slot))
    job.restore()
    job.deliver(trip.fixes[20:])
    job.pass_time(ms(HOUR))

    assert job.kinds == kinds
