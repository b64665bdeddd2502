"""Numbers a device's pages, which its hold, its uploads and its chapters share."""

from state_schemas.codec import Decoder, encode
from state_schemas.device import Device
from state_schemas.fixes import Fix
from udfs.storage.pages import Pages

RING_PAGE, JOURNAL_PAGE, OWN_PAGE, AGENDA_PAGE, STAYS_PAGE = -1, -2, -3, -4, -5
"""Fixed numbers for the pages of which a device has at most one. Other pages are numbered from 0."""

_decode_fixes = Decoder[list[Fix]](list[Fix])


def new_page(device: Device) -> int:
    device.next_page += 1
    return device.next_page - 1


def put_fixes(device: Device, pages: Pages, fixes: list[Fix]) -> int:
    pages[number := new_page(device)] = encode(fixes)
    return number


def take_fixes(pages: Pages, number: int) -> list[Fix]:
    fixes = _decode_fixes(pages[number])
    del pages[number]
    return fixes
