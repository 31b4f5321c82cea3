"""A ruler for text as a frame shows it: with its line numbers and escapes."""

from array import array
from bisect import bisect_left
from heapq import merge
from itertools import accumulate

from seamline.lines import split_lines
from seamline.packing.frames import Frame, line_prefix
from seamline.tokens import Ruler, Tokenizer


def shown_ruler(text: str, frame: Frame, counter: Tokenizer) -> Ruler:
    """It takes offsets in `text`, and measures what the frame makes of the span."""
    shown = frame.body(text, 1)
    ruler = counter.ruler(shown)
    if len(shown) == len(text):
        return ruler
    lines = split_lines(text) if frame.line_numbers else []
    starts = zip(accumulate(map(len, lines), initial=0), range(1, len(lines) + 1), strict=False)
    prefixes = ((start, len(line_prefix(number))) for start, number in starts)
    places, shifts = array("q"), array("q", [0])
    for place, added in merge(prefixes, frame.escapes(text)):
        places.append(place)
        shifts.append(shifts[-1] + added)
    return ShiftedRuler(text, ruler, places, shifts)


class ShiftedRuler(Ruler):
    """`shifts[n]` characters were put in at the first `n` of `places`."""

    def __init__(self, text: str, shown: Ruler, places: "array[int]", shifts: "array[int]") -> None:
        super().__init__(text, shown.count)
        self._shown, self._places, self._shifts = shown, places, shifts

    def _shift(self, offset: int) -> int:
        return offset + self._shifts[bisect_left(self._places, offset)]

    def size(self, start: int, end: int) -> int:
        return self._shown.size(self._shift(start), self._shift(end))

    def fits(self, start: int, end: int, budget: int) -> bool:
        return self._shown.fits(self._shift(start), self._shift(end), budget)

    def reach(self, start: int, budget: int) -> int:
        reached = self._shown.reach(self._shift(start), budget)
        beyond = bisect_left(range(len(self.text) + 1), reached + 1, start, key=self._shift)
        return max(beyond - 1, start)
