"""Why a silence was placed where it was, and how sure that is."""

from collections.abc import Iterator

from state_schemas.outputs import SilenceEvidence

_PLACES = {
    "last_seen": "to have waited where it was last seen, and to have left just in time for its next fix",
    "next_seen": "to have gone straight on to where it was next seen, and to have waited there",
    "on_the_way": "to have spent the silence on its way",
}
_SIGNS = {
    "was_stopped": "it had stopped when it fell silent",
    "was_travelling": "it was still moving when it fell silent",
    "was_driving": "it was last seen at a driving speed",
    "woke_stopped": "it was standing still when it was next seen",
    "woke_travelling": "it was already driving when it was next seen",
    "out_of_reach": "it would have reported again before it had gone so far",
    "fenced": "only that end is at a fenced place",
    "usual_place": "it has stopped there before",
    "habit": "that is how it has spent its earlier silences",
    "needed_the_time": "the distance needed about that long",
    "same_place": "it was next seen at the same spot",
}


def silence_words(silence: SilenceEvidence) -> Iterator[str]:
    *first, last = [_SIGNS.get(sign, sign) for sign in silence.signs] or [
        "nothing shows that it went elsewhere"
    ]
    because = f"{', '.join(first)}, and {last}" if first else last
    yield f"The device was silent then. It is taken {_PLACES.get(silence.spent, silence.spent)}, because {because}."
    if silence.doubtful:
        yield "This is a guess: the fixes would allow another answer, so the silence is not billed."
    else:
        yield "The signs leave little doubt of that."
