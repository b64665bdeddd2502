"""All the config that one device was judged by, put together by the job's own logic."""

from collections.abc import Iterable, Sequence

from state_schemas.config import Appointment, Config, Fence, Forget, Listing, Retune
from state_schemas.device import Device
from state_schemas.fixes import Delivery
from state_schemas.own import Claim, ForOwner, Holding, Owner
from state_schemas.times import BEGINNING_OF_TIME
from steadfence.editing.fleet import as_stand_in
from udfs.config.in_force import InForce, in_force
from udfs.device.own import OwnConfig
from udfs.people.owner import for_owners, is_broadcast, take


def config_for(
    device_id: str,
    people: Iterable[str | None],
    records: Sequence[Config | Listing | Appointment],
    stands_in: bool = False,
) -> InForce:
    """It has the private places of these people and of those whom the device's rows name, and nobody else's.

    `stands_in` is for results in which an earlier release took the device for the person of the same id.
    """
    rows = [one for one in records if isinstance(one, Listing) and one.device_id == device_id]
    if stands_in:
        rows = as_stand_in(device_id, rows)
    own_name = device_id if any(row.stands_in for row in rows) else None
    owners = sorted({*filter(None, [own_name, *people, *(row.person_id for row in rows)])})
    inboxes: dict[str, list[ForOwner]] = {owner: [Claim(device_id, BEGINNING_OF_TIME)] for owner in owners}
    edits = [one for one in records if isinstance(one, Fence | Forget | Retune)]
    for record in (*edits, *rows):
        for owner, item in for_owners(record):
            if owner in inboxes or owner == device_id:
                inboxes.setdefault(owner, []).append(item)
    sent = [one for owner, inbox in inboxes.items() for one in take(Owner(Holding(owner)), inbox)]
    deliveries = [one for one in sent if isinstance(one, Delivery) and one.device_id == device_id]
    own, device = OwnConfig(in_force(filter(is_broadcast, edits)), {}), Device()
    own.add(device, [record for delivery in deliveries for record in delivery.own])
    return own.in_force(device)
