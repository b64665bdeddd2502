"""One of each stored record, with every field set."""

from state_schemas.config import (
    Appointment,
    Breaker,
    Clock,
    Config,
    Fence,
    Forget,
    Invitation,
    Keyed,
    Link,
    Linked,
    Listing,
    Part,
    Pause,
    Retune,
    Roads,
    Terms,
    Valve,
)
from state_schemas.crossing import (
    Clearing,
    Crossing,
    Finding,
    Leap,
    Pair,
    Rest,
    Silence,
    Spot,
    Touch,
    Track,
    Witness,
)
from state_schemas.device import Arrivals, Counted, Device, Heard, Nap, Schedule, Slot, Waiting
from state_schemas.episode import Episode, Ramp, Reception
from state_schemas.estimate import Seed
from state_schemas.faults import Faults, Offset, Tracks
from state_schemas.fixes import Fix, as_log
from state_schemas.history import Chapter, Filed, History, Opening, Series, Upload, Uploads
from state_schemas.journey import Journey, Mark, Spell
from state_schemas.ledger import Issued, Numbering, OpenVisit, Published
from state_schemas.own import (
    Agenda,
    Claim,
    Expected,
    ForOwner,
    Holding,
    Own,
    Owner,
    Stay,
    Tenure,
    Window,
)
from state_schemas.people import (
    Carried,
    Consent,
    Cooldowns,
    Friendship,
    Habit,
    Inbox,
    Item,
    Notice,
    PageIndex,
    Person,
    Position,
    Sent,
    Sighting,
    Site,
    Topic,
)
from state_schemas.record import replace
from state_schemas.settings import Rules, Settings
from state_schemas.sites import Approach, Count, Crowd, Crowded, Progress, Told, Voice
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS

T = 1_714_982_400_000
DAY = T - T % DAY_MS
FIX = Fix(T, 52.25, 5.5, 8.0, 3.5, 90.0, "north", T + 1, "owner-1", "fixes:0:7")
CROSSING = Crossing(T, T - 500, T + 500, 52.25, 5.5, "crossing")
FINDING = Finding("enter", "depot", CROSSING, T + 3000, "votes", "00111", 30.0, 16.0, 5.0, True, True)
PAIR = Pair(True, T, T + 9, 0b101, 21.0, True, CROSSING, FINDING)
TRACK = Track(
    last=FIX,
    velocity=(1.0, -2.0),
    steady=False,
    lurched=True,
    roughness_m=2.5,
    jitter_m2=(1.0, 2.0, 3.0),
    intervals_ms=[1000, 2000],
    edits_until=T + 1,
    decided_until=T + 2,
    clearing=Clearing(52.25, 5.5, 40.0, T),
    pairs={"depot": PAIR},
    suspects=[FIX],
    sharp=FIX,
    is_shadow=True,
)
ISSUED = Issued(FINDING, T + 1, 7, 6)
CHAPTER = Chapter(T, b"opening", bytearray(b"log"), 3, False, [ISSUED])
SEED = Seed(*(n + 0.5 for n in range(len(Seed.__struct_fields__))))
EPISODE = Episode(
    T, FIX, "fallback", 2, T + 1, SEED, T + 2, TRACK, ["depot"], T + 3, True, 40.0, Ramp(1.0, 2.0, 5, 1)
)
DEVICE = Device(
    waiting=Waiting(T + 2, [FIX], [(T, 3, 65)]),
    next_page=4,
    heard=Heard(
        T, T + 3, T + 4, (T, 8.0), 5, [(T, 3000)], "north", [Tenure(BEGINNING_OF_TIME, "owner-1", DAY)], True
    ),
    track=TRACK,
    history=History(CHAPTER, 2, True, T, True),
    uploads=Uploads(Upload(T, T + 1, T + 2, 65, [FIX], [2])),
    published=Published({"depot": OpenVisit(ISSUED, ISSUED)}, [ISSUED], [FINDING]),
    numbering=Numbering(8),
    reception=Reception(EPISODE, T + 5),
    contained_in=["depot"],
)
FENCE = Fence(
    "depot",
    "0123456789ab",
    T,
    [Part("circle", b"\x01\x02", 100.0)],
    [(5.0, 52.0, 6.0, 53.0)],
    {"dwell_s": 60.0},
    frozenset({"van"}),
    frozenset({"north"}),
    {"name": "Depot"},
    True,
)

LINK = Link("a", "b", 300.0, 400.0, 60.0, 30.0, True, T, 9)
POSITION = Position(T, "a", "phone", T - 1, 52.25, 5.5, 5.0, T + 600)
NOTICE = Notice(T, "a", ("phone", 7), "depot", "geofence_enter", "e1", T - 1, 60, "e0", {"fence_id": "depot"})
ITEMS = [POSITION, Sighting(T, "a", 2, T - 1, POSITION), NOTICE, LINK, Forget("person", "a", T)]
PERSON = Person(
    {"b": 300.0}, {"phone": Carried(POSITION, POSITION, True, T)}, "phone", POSITION, POSITION, T, 3
)

RECORDS = {
    "inbox": (Inbox, Inbox(T, T + 1, ITEMS, [(T, 0)], 1, b"state")),
    "items": (list[Item], ITEMS),
    "person": (Person, PERSON),
    "friendship": (Friendship, Friendship(LINK, {"a": POSITION}, True, 200, T, T + 1, T + 2)),
    "cooldowns": (
        Cooldowns,
        Cooldowns([Sent(T, "depot", "geofence_enter", "e1", T - 1, T + 9)], [(T, "b", "c")]),
    ),
    "linked": (Config, Linked(7, T)),
    "device": (Slot, Slot(DEVICE)),
    "arrivals": (Arrivals, Arrivals(T, as_log([FIX]), 1)),
    "held": (list[Fix], [FIX]),
    "chapter": (Chapter, CHAPTER),
    "opening": (Opening, Opening(TRACK, DEVICE.published.visits)),
    "index": (list[Filed], [Filed(1, T, T + 1, 900, True, False)]),
    "breaker": (Config, Breaker(True, "outage", T)),
    "valve": (Config, Valve(2.0, T)),
    "roads": (Config, Roads(b"\x01", T)),
    "fence": (Config, FENCE),
    "settings": (Config, Retune(Settings(Rules(policy="billing"), reorder_s=1.0), T)),
    "forget": (Config, Forget("device", "van", T)),
    "clock": (Config, Clock(T)),
}
"""What format 1 could hold, as it is to be read now."""

RESTING = replace(
    TRACK,
    pairs={
        "depot": replace(
            PAIR, strong_at=T + 6, backing=0.5, touch=Touch((52.0, 5.0), CROSSING, CROSSING, 2.0)
        )
    },
    rest=Rest(T, T - 1, 52.25, 5.5, 6.0, 30.0, 5000, [Witness(T, T + 7, 52.25, 5.5, 4.0)]),
    repeats=True,
    pace_mps=1.5,
    leap=Leap(FIX, replace(FIX, ts=T + 8), "from_rest", 2.5, True, b"track", False, [FINDING]),
)
FAULTS = Faults(-3, T, 20, 23, Offset(T, 3_600_000, 2), Tracks(FIX, FIX, T, 4, 1), {"two_devices": T})
SERIES = Series(T, T + 1, 600)
LATER = replace(
    DEVICE,
    waiting=replace(DEVICE.waiting, failures=2),
    forgotten_at=T + 7,
    heard=replace(DEVICE.heard, tenures=[Tenure(T + 4, "owner-1", DAY)]),
    track=RESTING,
    uploads=Uploads(replace(DEVICE.uploads.open, series=SERIES), SERIES),
    numbering=Numbering(8, T + 8, True),
    faults=FAULTS,
    habit=Habit("owner-1", 900, T),
    tidy_own_at=T + 9,
    schedule=Schedule(T + 10, True),
)
SILENT = replace(NOTICE, silent=True, to=["mum"])
TERMS = Terms("Europe/London", "Mo", 7.0, frozenset({"exit"}), "Tu", frozenset({"mum"}), "We")
HOLDING = Holding(
    "a", [replace(FENCE, people=frozenset({"b"}), owner="a", terms=TERMS)], {T: T + 1}, [T + 2], T + 3
)
LISTING = Listing("van", "Van 7", frozenset({"north"}), "a", {"plate": "X"}, True, T, 4)
EDITS = [Appointment("job", "van", "depot", T, T + 1, True, T + 2, 5), Expected("van", "depot", T)]

SECOND = RECORDS | {
    "device": (Slot, Slot(LATER, Counted(1, 2, 3, 4))),
    "arrivals": (Arrivals, Arrivals(T, as_log([FIX]), 1, Nap(T + 1, [7, "depot"], (2, 3)))),
    "topic": (
        Topic,
        Topic(T, [Sent(T, "depot", "geofence_enter", "e1", T - 1, T + 9, ["mum"])], [SILENT], [(T, "c")]),
    ),
    "person": (Person, replace(PERSON, friends={}, index=PageIndex(["friend b"], [-1], 1))),
    "inbox": (Inbox, Inbox(T, T + 1, ITEMS, [(T, 0)], 1, b"state", True)),
    "cooldowns": (Cooldowns, Cooldowns(index=PageIndex(["depot"], [3], 4))),
    "owner": (Owner, Owner(HOLDING, {"phone": T}, T + 1, {"phone"})),
    "for_owner": (list[ForOwner], [Claim("phone", T), replace(LINK, told="b")]),
    "own": (Own, Own({"a": HOLDING}, [LISTING], [T])),
    "agenda": (Agenda, Agenda(EDITS, [Window("job", "depot", T, T + 1, "key", 6)], {"yard": T})),
    "stays": (list[Stay], [Stay("depot", T, T + 1, 7)]),
}
"""What format 2 could hold, as it is to be read now."""

MARK = Mark("stop_ended", T + 1, T, 52.25, 5.5, "a", ["depot"], 600.0, T + 2, T + 3, True, 7)
VOICE = Voice({"device_id": "van"}, 7, ["geofence_crowded"], ["dispatch"])
APPROACH = Approach(T, ("van", 3), [(60_000, 52.25, 5.5)])
LEARNED = replace(
    RESTING,
    pairs={
        "depot": replace(PAIR, crossing=replace(CROSSING, silence=Silence("next_seen", True, "fenced habit")))
    },
    scatter_m=12.5,
    turns=0b1011,
    tells_speed=True,
    habit=0.25,
    spots=[Spot(52.25, 5.5), Spot(52.5, 5.25, 600)],
    unbroken_since=T - 9,
    believe_at=T + 11,
    journey=Journey(
        T,
        T + 1,
        52.25,
        5.5,
        900.0,
        300.0,
        MARK,
        ["depot"],
        MARK,
        True,
        {"depot": Spell(T, 52.25, 5.5, 40.0, 41.0, True)},
        T,
    ),
)

CURRENT = SECOND | {
    "device": (Slot, Slot(replace(LATER, track=LEARNED), Counted(1, 2, 3, 4))),
    "chapter": (Chapter, replace(CHAPTER, entries=[replace(ISSUED, person_id="a")])),
    "items": (
        list[Item],
        [*ITEMS, Consent(T, "a", "b", True), Pause("a", False, T, 3), replace(NOTICE, subject_kind="person")],
    ),
    "site_items": (
        list[Item],
        [
            Count(T, ("van", 1), T - 1, -1, 2, VOICE, True),
            Progress(
                T,
                ("van", 2),
                "job",
                "expected",
                VOICE,
                T + 9,
                {"a": 1},
                T - 1,
                (52.25, 5.5),
                (52.0, 5.0),
                6,
                7,
                True,
                8,
            ),
            APPROACH,
        ],
    ),
    "site": (
        Site,
        Site(
            PageIndex(),
            Crowd(1, True, [(T, 1, 2, "van")], {"van": VOICE}, [Crowded(T, "e1", 3, 2, VOICE)]),
            [APPROACH],
            4,
        ),
    ),
    "told": (Told, Told(T, T + 1, T + 2, ("e1", T), True)),
    "forget": (Config, Forget("person", "a", T, [("00ff", T - 1)])),
    "invitation": (Keyed, Invitation(LINK, "a", T, 2)),
    "own": (Own, Own({"a": HOLDING}, [replace(LISTING, stands_in=True)], [T], True, T - 1)),
    "for_owner": (list[ForOwner], [Claim("phone", T, True), replace(LINK, told="b")]),
    "person": (Person, replace(SECOND["person"][1], paused=True)),
    "topic": (Topic, replace(SECOND["topic"][1], subject_kind="device")),
    "cooldowns": (Cooldowns, replace(SECOND["cooldowns"][1], paused_until=T)),
}
