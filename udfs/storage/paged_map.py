"""A sorted map in a key's pages, so that a change costs the same however many entries there are."""

from bisect import bisect_right

from state_schemas.codec import Decoder, encode
from state_schemas.people import PageIndex
from udfs.storage.pages import Pages

_PAGE_ENTRIES = 128

_decode_page = Decoder[dict[str, bytes]](dict[str, bytes])


class PagedMap:
    """Its pages have negative numbers, which leaves the others to the key's inbox."""

    def __init__(self, index: PageIndex, pages: Pages) -> None:
        self._index, self._pages = index, pages
        self._loaded: dict[int, dict[str, bytes]] = {}
        self._changed: set[int] = set()

    def first(self) -> str | None:
        return self._index.firsts[0] if self._index.firsts else None

    def all_keys(self) -> list[str]:
        return [key for number in self._index.numbers for key in sorted(self._load(number))]

    def get(self, key: str) -> bytes | None:
        return self._load(self._index.numbers[self._place(key)]).get(key) if self._index.numbers else None

    def put(self, key: str, value: bytes) -> None:
        index, place = self._index, self._place(key)
        if not index.numbers:
            self._add_page(0, {key: value})
        number = index.numbers[place]
        page = self._load(number)
        page[key], index.firsts[place] = value, min(key, index.firsts[place])
        self._changed.add(number)
        if len(page) > _PAGE_ENTRIES:
            self._add_page(place + 1, {key: page.pop(key) for key in sorted(page)[_PAGE_ENTRIES // 2 :]})

    def remove(self, key: str) -> None:
        index, place = self._index, self._place(key)
        number = index.numbers[place]
        page = self._load(number)
        del page[key]
        self._changed.add(number)
        if not page:
            del index.firsts[place], index.numbers[place]
        elif key == index.firsts[place]:
            index.firsts[place] = min(page)

    def clear(self) -> None:
        for number in self._index.numbers:
            self._loaded[number] = {}
            self._changed.add(number)
        self._index.firsts, self._index.numbers = [], []

    def save(self) -> None:
        """Writes the changed pages.

        Writing is put off until now because consecutive changes often touch the same page.
        """
        for number in sorted(self._changed):
            # A page may be emptied before it was ever stored, and only a stored one can be deleted.
            self._pages[number] = encode(self._loaded[number])
            if not self._loaded[number]:
                del self._pages[number]
        self._changed.clear()

    def _place(self, key: str) -> int:
        return max(bisect_right(self._index.firsts, key) - 1, 0)

    def _load(self, number: int) -> dict[str, bytes]:
        if number not in self._loaded:
            self._loaded[number] = _decode_page(self._pages[number])
        return self._loaded[number]

    def _add_page(self, place: int, page: dict[str, bytes]) -> None:
        index = self._index
        index.made += 1
        index.firsts.insert(place, min(page))
        index.numbers.insert(place, -index.made)
        self._loaded[-index.made] = page
        self._changed.add(-index.made)
