"""Devices that report slowly, or sleep."""

import pytest

from state_schemas.codec import Decoder
from state_schemas.config import Forget, Link
from state_schemas.people import Friendship, Inbox
from state_schemas.settings import Settings
from tests.people.stages import People
from tests.story import DAY, HOUR, Replay, Trip, ms, phone_of, seconds
from udfs.device.addressed import Addressed

LINK = Link("ann", "bob")


def awake(name="bob", hours=24, x=0, **who):
    return phone_of(name, **who).park(x, seconds=hours * HOUR, every=120)


def comes_home(name="ann", **who):
    return phone_of(name, **who).fix(9000).drive(0, every=10).park(0, seconds=30, every=10)


def people(*trips, until=24 * HOUR, config=()):
    return People(trips, config=[LINK, *config], until=until)


def alerts(world):
    return len(world.stream("alerts", person_id="bob"))


@pytest.mark.parametrize("every", [660, 900, 1800, HOUR])
def test_housemates_who_ping_slowly_stay_near_from_their_first_fixes(every):
    ann = phone_of("ann").park(0, seconds=12 * HOUR, every=every)
    bob = phone_of("bob").wait(every / 2).park(10, seconds=12 * HOUR, every=every)
    world = people(ann, bob, until=12 * HOUR)
    assert (world.told("bob"), alerts(world)) == (["nearby"], 1)


def test_a_slow_device_expires_when_it_misses_its_pings():
    world = people(phone_of("ann").park(0, seconds=2 * HOUR, every=900), awake())
    assert world.told("bob") == ["nearby", "departed:expired"]
    assert seconds(world.stream("proximity")[-1].ts) == 2 * HOUR + 2.5 * 900


@pytest.mark.parametrize("every", [900, HOUR, 9 * HOUR])
def test_a_device_that_slows_or_sleeps_on_arrival_is_where_it_was(every):
    world = people(comes_home().park(0, seconds=18 * HOUR, every=every), awake(), until=18 * HOUR)
    assert world.told("bob") == ["nearby"]


def test_a_sleeper_is_found_by_a_friend_who_comes_later_but_not_for_ever():
    bob = awake(hours=3, x=9000).drive(0, every=10).park(0, seconds=20 * HOUR, every=120)
    world = people(comes_home(), bob, until=20 * HOUR)
    assert world.told("bob")[-2:] == ["nearby", "departed:expired"]
    assert seconds(world.stream("proximity")[-1].ts) == pytest.approx(comes_home().t + 12 * HOUR)


def test_a_device_that_falls_silent_on_its_way_expires_in_the_usual_time():
    ann = phone_of("ann").fix(9000).drive(1000, every=10)
    assert seconds(people(ann, awake()).stream("proximity")[-1].ts) == ann.t + 600


def test_a_stale_fix_from_elsewhere_ends_a_sleepers_position():
    world = people(comes_home().fix(30_000, after=HOUR, late=HOUR), awake(), until=3 * HOUR)
    assert world.told("bob") == ["nearby", "departed:expired"]


def test_a_short_ttl_shortens_a_sleep_too():
    replay = Replay(comes_home(), [], settings=Settings(position_ttl_s=50), config=[Link("ann", "bob")])
    last = [output.item for output in replay.outputs if isinstance(output, Addressed)][-1]
    assert last.expires_at - last.at == HOUR * 1000


def night(name, wakes_at_m=0):
    return awake(name, 1).wait(8 * HOUR).park(wakes_at_m, seconds=HOUR, every=120)


@pytest.mark.parametrize(
    ("ann", "bob", "count"),
    [
        (night("ann"), night("bob"), 1),
        (night("ann"), awake(), 1),
        (night("ann", 600), night("bob"), 1),
        (night("ann", 4000), awake(), 2),
        (night("ann"), awake(hours=2).drive(9000, every=60).drive(0, every=60).park(0, 0, 9 * HOUR, 120), 2),
    ],
    ids=["both", "one", "waking down the road", "waking across town", "the other went away"],
)
def test_coming_back_from_expiry_is_an_arrival_only_after_a_move(ann, bob, count):
    world = people(ann, bob, until=10 * HOUR)
    assert (world.told("bob"), alerts(world)) == (["nearby", "departed:expired", "nearby"], count)


def test_a_night_of_silence_becomes_a_habit():
    ann = night("ann").wait(8 * HOUR).park(0, seconds=HOUR, every=120)
    assert people(ann, awake(), until=19 * HOUR).told("bob") == ["nearby", "departed:expired", "nearby"]


def test_a_real_arrival_after_a_quiet_return_still_alerts():
    ann = night("ann").drive(9000, every=60).drive(0, every=60)
    assert alerts(people(ann, awake())) == 2


@pytest.mark.parametrize(
    ("until", "config", "kept"),
    [(3 * HOUR, [], ["ann"]), (3 * HOUR, [Forget("device", "ann", ms(2 * HOUR))], []), (9 * DAY, [], [])],
)
def test_an_expired_position_is_kept_for_a_week_or_until_its_device_is_forgotten(until, config, kept):
    world = people(awake("ann", 1), awake(hours=4), until=until, config=config)
    [stored] = (stored for (stage, _), stored in world.left.items() if stage == "proximity")
    assert list(Decoder(Friendship)(Decoder(Inbox)(stored).state).last_seen) == kept


def test_a_phone_that_wakes_once_far_away_takes_over_from_a_tablet_at_home():
    phone = Trip("phone", person_id="ann").park(0, seconds=600, every=60).fix(20_000, after=3 * HOUR)
    world = people(phone, awake("tablet", 5, person_id="ann"), awake(hours=5), until=5 * HOUR)
    assert world.told("bob") == ["nearby", "departed"]


def test_a_watch_that_leaves_takes_over_from_a_phone_asleep_at_home():
    watch = Trip("watch", person_id="ann").wait(HOUR).fix(0).drive(9000, every=20)
    world = people(comes_home("phone", person_id="ann"), watch, awake(), until=2 * HOUR)
    assert world.told("bob") == ["nearby", "departed"]


def test_two_slow_devices_on_the_move_do_not_take_turns():
    near, far = (Trip(name, person_id="ann") for name in ("near", "far"))
    far.wait(450)
    for n in range(16):
        near.fix(n % 4 * 1000, after=900)
        far.fix(20_000 + n * 1000, after=900)
    assert people(near, far, awake(), until=4 * HOUR).told("bob") == ["nearby"]
