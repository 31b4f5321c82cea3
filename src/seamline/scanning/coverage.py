"""Which lines a scan saw and which it skipped. Overlap counts once, and may save a line."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from seamline.lines import LineCounter
from seamline.records import Chunk
from seamline.scanning.review import Review

Stretch = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Gap:
    path: str
    start_line: int
    end_line: int
    cause: str


class Coverage:
    def __init__(self) -> None:
        self._lines: dict[str, list[Stretch]] = defaultdict(list)
        self._scanned: dict[str, list[Stretch]] = defaultdict(list)
        self._skipped: list[tuple[Chunk, str]] = []

    def add(self, review: Review) -> None:
        self._skipped += review.skipped
        for chunk in review.scanned:
            self._scanned[chunk.path].append((chunk.start, chunk.end))
        for chunk in (*review.scanned, *(chunk for chunk, _ in review.skipped)):
            self._lines[chunk.path].append((chunk.start_line, chunk.end_line + 1))

    def lines(self) -> int:
        return sum(end - start for own in self._lines.values() for start, end in _joined(own))

    def gaps(self) -> list[Gap]:
        """The runs of lines of which some text got no answer, in file order."""
        scanned = {path: _joined(own) for path, own in self._scanned.items()}
        gaps: list[Gap] = []
        for chunk, cause in sorted(self._skipped, key=lambda item: (item[0].path, item[0].start)):
            lines, above = LineCounter(chunk.text), chunk.start_line - 1
            for start, end in _uncovered(chunk, scanned.get(chunk.path, [])):
                first, last = above + lines.line_at(start), above + lines.line_at(end - 1)
                if gaps and gaps[-1].path == chunk.path and first <= gaps[-1].end_line + 1:
                    before = gaps.pop()
                    first, last = min(first, before.start_line), max(last, before.end_line)
                gaps.append(Gap(chunk.path, first, last, cause))
        return gaps


def _joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    joined: list[Stretch] = []
    for start, end in sorted(stretches):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def _uncovered(chunk: Chunk, scanned: list[Stretch]) -> Iterator[Stretch]:
    """As offsets in the chunk's own text."""
    cursor = chunk.start
    for start, end in [*scanned, (chunk.end, chunk.end)]:
        if cursor < min(start, chunk.end):
            yield cursor - chunk.start, min(start, chunk.end) - chunk.start
        cursor = max(cursor, end)
