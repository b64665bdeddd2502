import pytest

from state_schemas.settings import Settings
from state_schemas.times import to_iso
from tests.story import HOUR, Trip, circle, ms, removal
from tests.visits.folders import results, steadfence
from tests.visits.stories import delayed, detour, errand


def asked(capsys, path, at, device="van", fence="depot"):
    code, printed, said = steadfence(
        capsys, "explain", path, "--device", device, "--fence", fence, "--at", to_iso(ms(at))
    )
    return code, " ".join((printed + said).split())


def beside():
    return Trip().park(130, seconds=60)


def edging():
    return Trip().park(110).drive(90, speed=5).fix(86).fix(82)


CAUSES = {
    "not yet drawn": (errand(), [circle(at=HOUR)], 200, "not in force until 2024-05-06 09:00:00"),
    "removed": (errand(), [circle(), removal(10)], 200, "it was removed at 2024-05-06 08:00:10"),
    "for others": (errand(), [circle(groups=["buses"])], 200, "did not apply to this device"),
    "private": (errand(), [circle(owner="bob")], 200, "someone else's private place"),
    "no fixes": (
        beside(),
        [circle()],
        2 * HOUR,
        "last before that was at 2024-05-06 08:01:00 UTC, 30.0 m outside",
    ),
    "vague": (beside().park(0, accuracy_m=900.0), [circle()], 70, "too vague: 20 fixes, 20 of them inside"),
    "jump": (Trip().park(900).fix(0).park(900), [circle()], 21, "impossible jump: 1 fix, 1 of them inside"),
    "never across": (beside(), [circle()], 30, "The nearest was 30.0 m outside"),
    "band": (
        Trip().park(110).drive(95, speed=5).drive(130, speed=5),
        [circle()],
        23,
        "within the band of doubt",
    ),
    "turned back": (edging().drive(130, speed=5), [circle()], 26, "had 1 vote, and was given up"),
    "outvoted": (edging().park(90, seconds=8).drive(130, speed=5), [circle()], 26, "it was outvoted"),
    "minimum stay": (errand(), [circle(min_stay_s=600)], 200, "left within the minimum stay of 10 min"),
    "inside": (errand(), [circle()], 200, "was already inside, on this visit. The device arrived at"),
    "between": (errand(), [circle()], 450, "It left at 2024-05-06 08:06:30"),
    "withdrawn": (detour(), [circle(150)], 80, "withdrawn: fixes that came late showed otherwise"),
    "past the end": (errand(), [circle()], 5 * HOUR, "past the end of the data"),
    "elsewhere": (
        Trip().park(150, seconds=30).drive(99, speed=5).park(99, seconds=5).drive(150, speed=5),
        [circle(), circle(98, x=200, name="yard")],
        43,
        "It was taken to be in yard",
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_each_cause_is_named_and_no_other(tmp_path, capsys, cause):
    trip, fences, at, words = CAUSES[cause]
    code, told = asked(capsys, results(tmp_path, [trip], fences).path, at)
    assert code == 0 and words in told, told
    assert "the events in the data lack" not in told and "undecided" not in told


def test_a_stray_is_named(tmp_path, capsys):
    trip = Trip(scatter_m=1).park(1500, seconds=400).park(0, seconds=120, every=30, scatter_m=0)
    folder = results(tmp_path, [trip.park(1500, every=30, seconds=90)], [circle()])
    assert "Ignored as a stray" in asked(capsys, folder.path, 460)[1]


def test_rejected_fixes_are_counted(tmp_path, capsys):
    trip = delayed(errand(), 20, 440, at=HOUR)
    folder = results(tmp_path, [trip], [circle(y=90)], settings=Settings(backlog_s=9, max_gap_s=60))
    assert "Records of that time were rejected: 420 as" in asked(capsys, folder.path, 200)[1]


def test_a_stay_that_the_data_cuts_short_is_not_called_too_short(tmp_path, capsys):
    folder = results(tmp_path, [Trip().park(0, seconds=100)], [circle(min_stay_s=600)], until=100)
    assert "the data ends before the minimum stay" in asked(capsys, folder.path, 50)[1]


def test_names_are_checked_and_a_place_is_the_devices_own(tmp_path, capsys):
    homes = [circle(name="home", owner=owner) for owner in ("ann", "bob")]
    path = results(tmp_path, [errand(person_id="ann")], [circle(), *homes]).path
    assert "A private place of ann" in asked(capsys, path, 200, fence="home")[1]
    assert "someone else's" in asked(capsys, path, 200, fence="home (bob)")[1]
    code, said = asked(capsys, path, 200, fence="Depot")
    assert code == 1 and "Did you mean 'depot'?" in said
    code, said = asked(capsys, path, 200, device="bus")
    assert code == 1 and "no fix or event of a device 'bus'" in said
    assert "all of --device, --fence and --at" in steadfence(capsys, "explain", path, "--device", "van")[2]
