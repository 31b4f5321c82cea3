"""Rulers: the size of any span of one text, without counting the text again and again."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

# Cutting a text changes its tokens only near the cut. Beyond this margin an estimate is trusted.
_MARGIN = 16


class Ruler:
    """Sizes spans by counting them. Only `size` is exact; the fitter checks each chunk with it."""

    def __init__(self, text: str, count: Callable[[str], int]) -> None:
        self.text = text
        self.count = count

    def size(self, start: int, end: int) -> int:
        """The true count of `text[start:end]`."""
        return self.count(self.text[start:end])

    def fits(self, start: int, end: int, budget: int) -> bool:
        """Whether the span is within `budget`, at a cost that does not grow with the span."""
        probe = 8 * (budget + _MARGIN)
        while start + probe < end:
            if self.size(start, start + probe) > budget + _MARGIN:
                return False
            probe *= 2
        return self.size(start, end) <= budget

    def reach(self, start: int, budget: int) -> int:
        """About where `budget` tokens from `start` end."""
        low, high = start, len(self.text) + 1
        low_size, guess = 0, start + 4 * budget
        # Steps at the rate seen so far bracket the answer closely; halving does the rest.
        while high - low > 1 + (low - start) // 64 or (low < len(self.text) < high):
            guess = max(low + 1, min(guess, high - 1))
            size = self.size(start, guess)
            if size <= budget:
                low, low_size = guess, size
            else:
                high = guess
            if high > len(self.text):
                guess = start + int((low - start) * 1.1 * (budget + 1) / max(low_size, 1))
            elif low == start:
                guess = start + int((high - start) * 0.9 * budget / size)
            else:
                guess = (low + high) // 2
        return low


class MarkedRuler(Ruler):
    """Sizes spans from where the tokens of the whole text start, found in one pass.

    `adds_up` says of an offset that a cut there provably changes no token. A span between two
    such offsets is never counted again.
    """

    def __init__(
        self,
        text: str,
        count: Callable[[str], int],
        starts: Sequence[int],
        adds_up: Callable[[int], bool] = lambda offset: False,
        overhead: int = 0,
    ) -> None:
        super().__init__(text, count)
        self._starts = starts
        self._adds_up = adds_up
        self._overhead = overhead

    def _estimate(self, start: int, end: int) -> int:
        return bisect_left(self._starts, end) - bisect_left(self._starts, start) + self._overhead

    def size(self, start: int, end: int) -> int:
        if self._adds_up(start) and self._adds_up(end):
            return self._estimate(start, end)
        return super().size(start, end)

    def fits(self, start: int, end: int, budget: int) -> bool:
        excess = self._estimate(start, end) - budget
        return excess < 0 if abs(excess) > _MARGIN else self.size(start, end) <= budget

    def reach(self, start: int, budget: int) -> int:
        index = bisect_left(self._starts, start) + max(budget - self._overhead, 0)
        return self._starts[index] if index < len(self._starts) else len(self.text)
