"""A person is forgotten while their device goes on reporting."""

import pytest

from state_schemas.config import Forget, Listing
from tests.story import Replay, Trip, circle, ms


@pytest.mark.parametrize("late_s", [0, 0.7, 5, -0.7, -30])
@pytest.mark.parametrize("at_s", [59.999, 60, 60.001, 60.5])
@pytest.mark.parametrize("named_by", ["fixes", "roster"])
def test_her_visit_ends_however_the_forget_falls_among_the_fixes(named_by, at_s, late_s):
    phone = Trip("phone", person_id="ivy" if named_by == "fixes" else None).park(0, seconds=120, late=late_s)
    roster = [Listing("phone", person_id="ivy")] if named_by == "roster" else []
    run = Replay(phone, [circle()], config=[*roster, Forget("person", "ivy", ms(at_s))])
    assert run.kinds == ["enter:initial", "exit:forgotten", "enter:initial"]
    assert run.events[-1].person_id == ("ivy" if named_by == "fixes" else None)
