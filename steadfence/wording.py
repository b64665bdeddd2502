"""The words that the console, the report and `explain` have in common."""

import json
from collections.abc import Mapping

CAUSES = {
    "initial": "It was already inside when it was first seen.",
    "pass_through": "It only passed through.",
    "fence_changed": "The fence, or whom it applies to, was changed then.",
    "fence_removed": "The fence was removed.",
    "forgotten": "The device was forgotten on request.",
}
"""By an event's `cause`. An ordinary crossing needs no remark."""

REASONS = {
    "recovered": "it was an estimate, and the real fixes after the gap showed otherwise",
    "lost": "it was an estimate, and the device stayed silent for too long to go on estimating",
    "backlog": "fixes that came late showed otherwise",
    "stray": "it came of a leap to a position that the device turned out never to have gone to",
    "left_earlier": "the device turned out to have left before then",
    "min_stay": "the stay turned out to be shorter than the minimum",
    "rejudged": "its fixes were judged again afterwards, with a corrected fence or with fixes that came late",
    "forgotten": "the device was forgotten before real fixes could confirm it",
    "recounted": "an arrival or a departure that became known later shows that the fence was not crowded then",
    "caught_up": "the device caught up",
    "arrived": "the device arrived in time",
    "called_off": "the appointment was cancelled, or moved to another fence",
}
"""Why an event was withdrawn, by its `reason`."""


def name_in(metadata: Mapping[str, object] | None) -> str | None:
    """A fence's name for people. Files spell its heading as they like: `name`, `Name` or `NAME`."""
    names = (value for key, value in (metadata or {}).items() if key.lower() == "name")
    return next((str(name) for name in names if type(name) in (str, int) and str(name).strip()), None)


def reason_words(reason: str | None) -> str | None:
    return REASONS.get(reason or "", reason)


def as_script() -> str:
    """The module that the pages import as wording.js."""
    return f"export const CAUSES = {json.dumps(CAUSES)};\nexport const REASONS = {json.dumps(REASONS)};\n"
