"""A sorted list of tokens, one a line, that is searched without being parsed."""

from bisect import bisect_right
from collections.abc import Iterable

import numpy as np

_PAGE = 128


def listing(tokens: Iterable[str]) -> bytes:
    """The content of vocab.txt."""
    return "".join(f"{token}\n" for token in tokens).encode()


class WordList:
    """Pages are split into strings on first use: a query needs ten of the five hundred."""

    def __init__(self, content: bytes) -> None:
        self._content = content.replace(b"\r", b"")
        ends = np.flatnonzero(np.frombuffer(self._content, np.uint8) == ord("\n"))
        self._length = len(ends)
        starts = [0, *(ends[_PAGE - 1 : -1 : _PAGE] + 1).tolist()]
        self._edges = [*starts, len(self._content)]
        self._firsts = [self._decode(a, b) for a, b in zip(starts, ends[::_PAGE], strict=False)]
        self._pages: dict[int, list[str]] = {}

    def __len__(self) -> int:
        return self._length

    def tokens(self) -> list[str]:
        return self._decode(0, len(self._content)).split("\n")[:-1]

    def at_or_before(self, word: str) -> tuple[int, str]:
        """The place and text of the last token that does not sort after `word`, or else -1."""
        number = bisect_right(self._firsts, word) - 1
        if number < 0:
            return -1, ""
        page = self._pages.get(number)
        if page is None:
            text = self._decode(self._edges[number], self._edges[number + 1])
            page = self._pages[number] = text.split("\n")[:-1]
        place = bisect_right(page, word) - 1
        return number * _PAGE + place, page[place]

    def _decode(self, start: int, end: int) -> str:
        return self._content[start:end].decode(errors="replace")
