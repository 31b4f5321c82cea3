"""How finely data is outlined. Past these limits it still has seams, but no more units."""

from collections.abc import Iterable
from itertools import islice

from seamline.structure.grouping import SOLID, Item

MAX_DEPTH = 8
MAX_UNITS = 20_000
LONG_VALUE = 200  # a value on one line opens only if it is longer


class Budget:
    """The units that one file has left."""

    def __init__(self) -> None:
        self._left = MAX_UNITS

    def top(self, items: Iterable[Item], end: int) -> list[Item]:
        """The first top-level items, and one for all the rest."""
        kept = list(islice(items, self._left + 1))
        if len(kept) > self._left:
            kept[-1] = (kept[-1][0], end, "section", "", SOLID, None)
        self._left = max(0, self._left - len(kept))
        return kept

    def inner(self, items: Iterable[Item]) -> list[Item]:
        """All of a container's items, or none if they are too many."""
        if not self._left:
            return []
        kept = list(islice(items, self._left + 1))
        if len(kept) > self._left:
            return []
        self._left -= len(kept)
        return kept
