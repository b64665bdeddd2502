"""A device's recent past, in chapters: the open one in hot state, then a ring, then a journal.

The ring holds every recent chapter. As one leaves it, it goes to the journal if it has a gap that a backlog
could fill. Otherwise its fixes are dropped, and only its events are kept, since a backlog may move their visit.
"""

from collections.abc import Iterable

from state_schemas.codec import Decoder, encode
from state_schemas.device import Device
from state_schemas.fixes import Fix, as_entry, as_log, from_log
from state_schemas.history import Chapter, Filed, Opening
from state_schemas.ledger import Issued
from state_schemas.times import BEGINNING_OF_TIME, DAY_MS
from udfs.fences.catalog import REACH_BACK_MS
from udfs.history.page_file import JOURNAL_PAGE, RING_PAGE, new_page
from udfs.history.subject import Subject
from udfs.storage.pages import Draft

RING_BYTES = 64 * 1024
JOURNAL_BYTES = 8 * 2**20
"""Room for a day's backlog at 1 Hz, twice over."""

_OPENING_BYTES, _ENTRY_BYTES = 700, 130
_CHAPTER_FIXES = 64
_AFTER_GAP = 16
"""A gap is kept with this many fixes after it: enough to settle the votes that it left pending."""


_decode_chapter = Decoder[Chapter](Chapter)
_decode_index = Decoder[list[Filed]](list[Filed])
_decode_opening = Decoder[Opening](Opening)


def fixes_in(chapter: Chapter) -> list[Fix]:
    return from_log(bytes(chapter.log), chapter.count) if chapter.log else []


def set_fixes(chapter: Chapter, fixes: list[Fix]) -> None:
    chapter.log, chapter.count = bytearray(as_log(fixes)), len(fixes)


def opening_of(chapter: Chapter) -> Opening:
    return _decode_opening(chapter.opening) if chapter.opening else Opening()


class Chapters:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject

    @property
    def device(self) -> Device:
        return self._subject.device

    @property
    def pages(self) -> Draft:
        return self._subject.pages

    def append(self, fix: Fix, after_gap: bool) -> None:
        history = self.device.history
        chapter = history.chapter
        assert chapter.log is not None
        chapter.log += as_entry(fix)
        chapter.count += 1
        chapter.has_gap |= after_gap
        history.since_gap = 0 if after_gap else history.since_gap + 1

    def note(self, entries: list[Issued]) -> None:
        self.device.history.chapter.entries += entries

    def closes_after(self) -> int:
        """When the open chapter must close even if it is not full.

        Old fence versions are dropped in time, and judging a chapter again needs those from its beginning.
        """
        starts_after = self.device.history.chapter.starts_after
        return (self.device.heard.born_at if starts_after == BEGINNING_OF_TIME else starts_after) + DAY_MS

    def close_if_full(self) -> None:
        """Call this only right after a fix: the next chapter opens with the state as it is."""
        device, history = self.device, self.device.history
        settled = history.since_gap >= _AFTER_GAP
        is_full = history.chapter.count >= _CHAPTER_FIXES * (1 if settled else 2)
        if not (is_full or device.heard.newest_ts > self.closes_after()) or device.published.provisional:
            return
        ring = self._index(RING_PAGE)
        filed = Filed(new_page(device), history.chapter.starts_after, device.heard.newest_ts, 0, False, False)
        self._write(filed, history.chapter)
        ring.append(filed)
        history.chapter = self._new_chapter(has_gap=not settled)
        self._trim_ring(ring)

    def recent(self, count: int) -> list[Fix]:
        fixes = fixes_in(self.device.history.chapter)
        if len(fixes) < count and (ring := self._index(RING_PAGE)):
            fixes = fixes_in(_decode_chapter(self.pages[ring[-1].page])) + fixes
        return fixes[-count:]

    def reaching(self, ts: int) -> list[Chapter]:
        """The chapters that end at or after `ts`, with the open one last."""
        filed = [filed for filed in self._index(JOURNAL_PAGE) + self._index(RING_PAGE) if filed.ends_at >= ts]
        chapters = [*(_decode_chapter(self.pages[one.page]) for one in filed), self.device.history.chapter]
        # State format 1 did not limit a chapter's length. Skip any that starts before the catalog's history does.
        while (
            chapters
            and chapters[0].log
            and fixes_in(chapters[0])[0].ts < self.device.waiting.now - REACH_BACK_MS
        ):
            del chapters[0]
        return chapters

    def from_before_leap(self, chapters: list[Chapter]) -> list[Chapter]:
        """Prepends earlier chapters until the first does not begin during a leap, so that the leap can be judged again
        too."""
        while leap := opening_of(chapters[0]).track.leap:
            if not (earlier := self.reaching(leap.origin.ts + 1)[: -len(chapters)]):
                break
            chapters = earlier + chapters
        return chapters

    def put_back(self, chapters: list[Chapter]) -> None:
        """Stores changed chapters: the last few, with the open one last."""
        journal, ring = self._index(JOURNAL_PAGE), self._index(RING_PAGE)
        for filed, chapter in zip(reversed(journal + ring), reversed(chapters[:-1]), strict=False):
            self._write(filed, chapter)
        if journal:
            self._trim_journal(journal)
        if ring:
            self._trim_ring(ring)

    def is_bare(self) -> bool:
        """Whether starting afresh would change nothing."""
        history = self.device.history
        return (
            not history.chapter.count
            and not history.has_ring
            and history.journal_until == BEGINNING_OF_TIME
            and (self.device.track.decided_until <= history.chapter.starts_after)
        )

    def start_afresh(self) -> None:
        """Drops all that is past."""
        self._drop(self._index(JOURNAL_PAGE) + self._index(RING_PAGE))
        self._store_index(JOURNAL_PAGE, [])
        self._store_index(RING_PAGE, [])
        history = self.device.history
        history.chapter, history.since_gap = self._new_chapter(has_gap=True), 0

    def _new_chapter(self, has_gap: bool) -> Chapter:
        device = self.device
        starts_after = max(device.heard.newest_ts, device.track.decided_until)
        return Chapter(
            starts_after, encode(Opening(device.track, device.published.visits)), bytearray(), 0, has_gap
        )

    def _trim_ring(self, ring: list[Filed]) -> None:
        history, too_old = self.device.history, self.device.waiting.now - DAY_MS
        size_bytes = sum(filed.size_bytes for filed in ring)
        while ring and (size_bytes > RING_BYTES or ring[0].ends_at < too_old):
            oldest = ring.pop(0)
            size_bytes -= oldest.size_bytes
            if BEGINNING_OF_TIME < history.journal_until < too_old:
                self._trim_journal(self._index(JOURNAL_PAGE))
            needed_as_hole = oldest.has_entries or not history.journal_ends_in_hole
            if not (oldest.has_gap or (history.journal_until > BEGINNING_OF_TIME and needed_as_hole)):
                self._drop([oldest])
                continue
            if not oldest.has_gap:
                chapter = _decode_chapter(self.pages[oldest.page])
                chapter.log, chapter.count = None, 0
                self._write(oldest, chapter)
            self._trim_journal([*self._index(JOURNAL_PAGE), oldest])
        self._store_index(RING_PAGE, ring)

    def _trim_journal(self, journal: list[Filed]) -> None:
        too_old, size_bytes = self.device.waiting.now - DAY_MS, sum(filed.size_bytes for filed in journal)
        first = 0
        for filed in journal:
            if filed.has_gap and filed.ends_at >= too_old and size_bytes <= JOURNAL_BYTES:
                break
            first, size_bytes = first + 1, size_bytes - filed.size_bytes
        self._drop(journal[:first])
        self._store_index(JOURNAL_PAGE, journal[first:])

    def _write(self, filed: Filed, chapter: Chapter) -> None:
        self.pages[filed.page] = encode(chapter)
        # Estimate the size instead of measuring the page. The page includes a cache (`Track.clearing`), and the
        # contents of a cache must not decide which fixes are kept.
        filed.size_bytes = (
            (len(chapter.log) if chapter.log else 0) + _OPENING_BYTES + _ENTRY_BYTES * len(chapter.entries)
        )
        filed.has_gap, filed.has_entries = chapter.has_gap, bool(chapter.entries or chapter.marks)

    def _drop(self, chapters: Iterable[Filed]) -> None:
        for filed in chapters:
            del self.pages[filed.page]

    def _exists(self, index: int) -> bool:
        history = self.device.history
        return history.has_ring if index == RING_PAGE else history.journal_until > BEGINNING_OF_TIME

    def _index(self, index: int) -> list[Filed]:
        return _decode_index(self.pages[index]) if self._exists(index) else []

    def _store_index(self, index: int, chapters: list[Filed]) -> None:
        history = self.device.history
        if chapters:
            self.pages[index] = encode(chapters)
        elif self._exists(index):
            del self.pages[index]
        if index == RING_PAGE:
            history.has_ring = bool(chapters)
        else:
            history.journal_until = max(
                (filed.ends_at for filed in chapters if filed.has_gap), default=BEGINNING_OF_TIME
            )
            history.journal_ends_in_hole = bool(chapters) and not chapters[-1].has_gap
