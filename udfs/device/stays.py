"""A device's recently ended visits. They are kept so that an appointment made after a visit can still be met by it."""

from state_schemas.codec import Decoder, encode
from state_schemas.ledger import Issued
from state_schemas.own import Stay
from udfs.device.context import Context
from udfs.history.page_file import STAYS_PAGE

_decode_stays = Decoder[list[Stay]](list[Stay])


class Stays:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._ended: list[Stay] | None = None
        self.changed = False
        """Whether a visit has begun, ended or been withdrawn since the agenda was last reviewed."""
        self.entered: list[Issued] = []
        """The ENTERs of this step."""

    def begin_turn(self) -> None:
        self._ended, self.changed = None, False
        self.entered.clear()

    @property
    def ended(self) -> list[Stay]:
        if self._ended is None:
            self._ended = (
                _decode_stays(self._context.pages[STAYS_PAGE])
                if self._context.device.schedule.has_stays
                else []
            )
        return self._ended

    def stands(self, entry: Issued, enter: Issued | None) -> None:
        self.changed = True
        if entry.finding.kind == "enter":
            self.entered.append(entry)
        if enter and entry.finding.kind == "exit":
            self.ended.append(Stay(entry.finding.fence_id, enter.ts, entry.ts, entry.seq))

    def withdrawn(self, entry: Issued) -> None:
        self.changed = True
        if entry.finding.kind == "exit":
            self._ended = [stay for stay in self.ended if stay.exit_seq != entry.seq]

    @property
    def is_read(self) -> bool:
        return self._ended is not None

    def save(self, kept: list[Stay]) -> None:
        schedule = self._context.device.schedule
        if kept:
            self._context.pages[STAYS_PAGE] = encode(kept)
        elif schedule.has_stays:
            del self._context.pages[STAYS_PAGE]
        self._ended, schedule.has_stays = None, bool(kept)
