"""OWNER without Flink: each owner's state, and the devices that were lately forgotten."""

from state_schemas.codec import FORMAT, Decoder, encode
from state_schemas.config import Forget
from state_schemas.own import Claim, ForOwner, Holding, Owner
from state_schemas.times import BEGINNING_OF_TIME, NEVER
from udfs.custody import device_digest
from udfs.device.frames import FRAME
from udfs.people import owner as rules
from udfs.storage.keyed import KeyedOperator, Resident
from udfs.storage.store import Store

_decode_owner = Decoder[Owner](Owner)
_decode_records = Decoder[list[ForOwner]](list[ForOwner])
_decode_forget = Decoder[Forget](Forget)
_decode_digest = Decoder[tuple[str, int]](tuple[str, int])


class Owners(KeyedOperator):
    """A record is an encoded list of `ForOwner`, or a claim from `steadfence.Keys`: a fix's frame and its device."""

    def __init__(self, store: Store, shared: list[bytes], ends_at: int) -> None:
        super().__init__(store, ends_at)
        self._forgets = dict([_decode_digest(one) for one in shared])
        self._pruned_at = BEGINNING_OF_TIME

    def resident_for(self, key: str) -> Resident:
        return _Owning(key, self)

    def take_shared(self, value: bytes) -> None:
        """Records that a device was forgotten, and drops the forgets that are too old to be needed."""
        forget = _decode_forget(value)
        if (too_old := forget.starts_at - rules.FORGETS_KEPT_MS) > self._pruned_at:
            self._pruned_at = forget.starts_at
            for digest in [digest for digest, at in self._forgets.items() if at < too_old]:
                del self._forgets[digest]
                self.store.set_shared(digest, None)
        self._forgets[digest := device_digest(forget.id)] = forget.starts_at
        self.store.set_shared(digest, encode((digest, forget.starts_at)))

    def forgotten_at(self, device_id: str) -> int:
        return (
            self._forgets.get(device_digest(device_id), BEGINNING_OF_TIME)
            if self._forgets
            else BEGINNING_OF_TIME
        )


class _Owning(Resident):
    def __init__(self, key: str, owners: Owners) -> None:
        super().__init__(key, owners.store)
        self._owners, self._owner, self._due = owners, Owner(Holding(key)), NEVER
        self._records: list[ForOwner] = []

    def load(self, is_first: bool) -> None:
        stored = self._owners.store.cell(self.key, 0)
        self._owner, self._records = _decode_owner(stored) if stored else Owner(Holding(self.key)), []
        if is_first:
            self.timer_at, self.is_stored = self._owner.wake_at, stored is not None

    def take(self, record: bytes) -> int:
        if record[0] == FORMAT:
            self._records += _decode_records(record)
        else:
            self._records.append(Claim(record[FRAME.size :].decode(), FRAME.unpack_from(record)[0]))
        return BEGINNING_OF_TIME

    def advance(self, watermark: int, careful: bool) -> list[object]:
        products, self._records = rules.take(self._owner, self._records), []
        # The largest watermark marks the end of the input. Do not tidy then, because everything would look expired.
        self._due = (
            NEVER if watermark >= NEVER else rules.tidy(self._owner, watermark, self._owners.forgotten_at)
        )
        self.is_empty = rules.is_empty(self._owner)
        return list(products)

    def settle(self, outputs: list[object]) -> int:
        return NEVER if self.is_empty else self._due

    def save(self) -> None:
        self._owner.wake_at = self.timer_at
        self._owners.store.set_cell(self.key, 0, None if self.is_empty else encode(self._owner))
