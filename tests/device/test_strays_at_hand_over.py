"""A phone seems to leap away from its owner's home, and is then back there."""

import pytest

from tests.story import Replay, Trip, circle


@pytest.mark.parametrize(("back_with", "is_undone"), [("ann", True), ("bob", False)])
def test_only_her_own_fixes_can_show_that_she_never_left(back_with, is_undone):
    phone = Trip("phone", person_id="ann").park(0, seconds=300, every=10).park(600, seconds=40, every=10)
    run = Replay(phone.park(0, seconds=60, every=10, person_id=back_with), [circle(name="home", owner="ann")])
    assert "geofence_exit" in [event.type for event in run.events]
    assert any(event.retracts for event in run.events if not event.provisional) == is_undone
