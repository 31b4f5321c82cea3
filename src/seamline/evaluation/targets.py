"""The places that answer a query, as labels name them."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from unicodedata import normalize

from seamline.lines import split_lines


class Span(NamedTuple):
    path: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Target:
    """`lines` are the first and the last, from 1. Without them, any part of the file will do."""

    path: str
    lines: tuple[int, int] | None = None

    def span(self, text: str) -> Span:
        """It is empty if the file ends before the lines."""
        if self.lines is None:
            return Span(self.path, 0, len(text))
        starts, (first, last) = _line_starts(text), self.lines
        start, end = (starts[min(line, len(starts) - 1)] for line in (first - 1, last))
        return Span(self.path, start, end)


@lru_cache(maxsize=16)
def _line_starts(text: str) -> list[int]:
    return list(accumulate(map(len, split_lines(text)), initial=0))


def below_root(written: str, root: Path, known: Collection[str]) -> str | None:
    """The known path that is meant. It may be written from a folder above `root`."""
    parts = PurePosixPath(written.strip().replace("\\", "/")).parts
    above = (root.parent if root.is_file() else root).resolve().parts
    for skipped in range(min(len(parts), len(above) + 1)):
        rest = "/".join(parts[skipped:])
        if parts[:skipped] == above[len(above) - skipped :]:
            # macOS may spell an accent as a letter and a mark.
            for spelling in (rest, normalize("NFC", rest), normalize("NFD", rest)):
                if spelling in known:
                    return spelling
    return None


def checked_lines(first: Any, last: Any) -> tuple[int, int]:
    lines = int(first), int(last)
    if not 1 <= lines[0] <= lines[1] or (float(first), float(last)) != lines:
        raise ValueError(f"lines {first} to {last} are no range of whole numbers from 1")
    return lines
