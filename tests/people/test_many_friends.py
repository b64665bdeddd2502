import random

from state_schemas.codec import encode
from state_schemas.config import Forget, Link
from state_schemas.people import Inbox, PageIndex, Person, Position
from state_schemas.times import DAY_MS
from tests.people.stages import OneKey
from tests.story import ms
from udfs.device.addressed import pair_key
from udfs.people.friends import Friends
from udfs.people.fusion import Fusion


def position(at):
    return Position(ms(at), "ann", "ann", ms(at), 52.0, 5.0, 5.0, ms(at) + DAY_MS)


def bytes_for_each_friend(friends):
    job = OneKey("fuse", Fusion, "ann")
    for n in range(friends):
        link = Link("ann", f"friend-{n * 7919 % friends}", starts_at=ms(n))
        assert len(job.advance(ms(n), [link, position(n)])) == 2
        job.restore()
    return job.store.moved_bytes / friends


def test_a_link_and_a_still_position_touch_little_more_among_ten_times_the_friends():
    assert bytes_for_each_friend(5000) < 1.5 * bytes_for_each_friend(500)


def test_friends_are_a_dict_that_knows_its_least_distance():
    rng, plain, index, pages = random.Random(1), {}, PageIndex(), {}
    for step in range(2000):
        friends, name = Friends(index, pages), str(rng.randrange(400))
        if rng.random() < (0.9 if step < 600 else 0.02):
            plain[name] = rng.choice([300.0, 5000.0, 10 ** rng.uniform(-1, 7)])
            friends.put(name, plain[name])
        else:
            plain.pop(name, None)
            friends.remove(name)
        friends.save()
        assert (friends.ids(), friends.least_near_m()) == (sorted(plain), min(plain.values(), default=0))


def test_friends_that_were_stored_in_one_record_carry_on_until_forgotten():
    names = [f"friend-{n:03}" for n in range(300)]
    ordered = OneKey("fuse", Fusion, "ann", inbox=Inbox(state=encode(Person(dict.fromkeys(names, 300.0)))))
    for item in (position(0), Forget("person", "ann", ms(1))):
        assert [addressed.key for addressed in ordered.advance(ms(1), [item])] == [
            pair_key("ann", n) for n in names
        ]
    assert ordered.is_empty
