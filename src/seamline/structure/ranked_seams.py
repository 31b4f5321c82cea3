"""Seams that a reader found in its one pass, kept compactly and served a rank at a time."""

from array import array
from bisect import bisect_left, bisect_right

WEAKEST = 255


class RankedSeams:
    """Offsets in order, each with a rank from 0, the strongest, to `WEAKEST`."""

    def __init__(self) -> None:
        self._offsets = array("q")
        self._ranks = bytearray()

    def add(self, offset: int, rank: int) -> None:
        """Add a seam at or after the last one."""
        if self._offsets and self._offsets[-1] == offset:
            self._ranks[-1] = min(self._ranks[-1], rank)
        else:
            self._offsets.append(offset)
            self._ranks.append(rank)

    def strongest(self, start: int, end: int, weakest: int = WEAKEST) -> list[int]:
        """The seams of the best rank strictly inside `start:end`, unless that is past `weakest`."""
        first, stop = bisect_right(self._offsets, start), bisect_left(self._offsets, end)
        ranks = self._ranks[first:stop]
        best = min(ranks, default=WEAKEST)
        if best > weakest:
            return []
        return [self._offsets[first + index] for index, rank in enumerate(ranks) if rank == best]
