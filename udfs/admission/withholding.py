"""What a rejection must not keep of its record.

A rejection normally holds the whole record, so that it can be mended and sent again. A message that is no fix can
never become one, and may hold what is nobody else's to read: OwnTracks' `waypoints` has a person's places, and its
`dump` has the phone's password. Of such a message, only its kind and its sender are kept.
"""

import re

from state_schemas.outputs import Rejected
from state_schemas.record import replace
from udfs.admission.trackers import OWNTRACKS_NOT_FIXES

_TELLTALE = re.compile(
    rf'"_type\\?"\s*:\s*\\?"(?:{"|".join(OWNTRACKS_NOT_FIXES)})\\?"|"(?:password|passphrase|waypoints)\\?"\s*:'
).search
"""Recognises such a message by its text, since it may be too large or too truncated to parse."""


def kept_text(reason: str, record: str) -> str:
    return "" if reason == "not_a_fix" or _TELLTALE(record) else record


def blanked(rejected: Rejected) -> Rejected:
    """For a rejection that is read from a topic, since releases before 0.3.0 kept every record whole."""
    return replace(rejected, record=kept_text(rejected.reason, rejected.record))
