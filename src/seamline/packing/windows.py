"""The study's `original` strategy: windows of lines, widened to blank lines and braces."""

from collections.abc import Iterator
from itertools import accumulate

from seamline.lines import split_lines

_REACH = 20
_AFTER_CONTINUATION = 3


def windows(text: str, size: int) -> Iterator[tuple[int, int]]:
    """The offsets of each window. Neighbours overlap wherever they were widened."""
    lines = split_lines(text)
    offsets = list(accumulate(map(len, lines), initial=0))

    def boundary(start: int, end: int) -> int | None:
        numbers = range(max(start, 0), min(end, len(lines)))
        return next((n for n in numbers if lines[n].rstrip()[-1:] in ("", "{", "}")), None)

    def continues(number: int) -> bool:
        return number < len(lines) and lines[number].rstrip().endswith("\\")

    covered = 0
    for first in range(0, len(lines), size):
        end = min(first + size, len(lines))
        # A very long continuation would otherwise be repeated by every window that it passes.
        if covered > first + size + _REACH:
            continue
        start = boundary(first - _REACH, first)
        if (last := boundary(end, end + _REACH)) is not None:
            end = last + 1
        if continues(end - 1):
            while continues(end - 1):
                end += 1
            end += _AFTER_CONTINUATION
        covered = end
        yield offsets[first if start is None else start], offsets[min(end, len(lines))]
