"""What documents share: sections nested by heading, ranked seams, and tables' headers."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter

from seamline.records import Unit
from seamline.structure import embedded, engines, indentation
from seamline.structure.units import (
    WEAKEST,
    RankedSeams,
    Structure,
    make_unit,
    one_line,
    trim_start,
)

BLOCK = 0  # the rank of the strongest seam
ROW = WEAKEST
TITLE = 0  # the level of a document's title, which is above every heading
_MAX_INDENT = 64
_FIRST = itemgetter(0)


def nested_rank(indent: int, *, item: bool) -> int:
    """The rank of a list item, or of a block inside one, that is indented by `indent`."""
    return 2 * min(indent, _MAX_INDENT) + item


@dataclass(slots=True)
class Layout:
    """What a reader found in a document. Each list is in order."""

    headings: list[tuple[int, int, str]] = field(default_factory=list)  # start, level, title
    seams: RankedSeams = field(default_factory=RankedSeams)
    tables: list[tuple[int, int, int]] = field(default_factory=list)  # start, first row, end
    # The start and end of code, and its language or "".
    listings: list[tuple[int, int, str]] = field(default_factory=list)


class Document(Structure):
    r"""The structure of `original`; `text` is the same with every line ending at `\n`."""

    def __init__(self, original: str, text: str, layout: Layout) -> None:
        super().__init__(_sections(text, layout.headings))
        self._original = original
        self._text = text
        self._layout = layout
        self._listing: embedded.Part | None = None  # the last one that was parsed

    def seams(self, start: int, end: int) -> Sequence[int]:
        start = trim_start(self._text, start, end)
        if seams := self._layout.seams.strongest(start, end):
            return seams
        listings = self._layout.listings
        index = bisect_left(listings, end, key=_FIRST) - 1
        if index < 0 or listings[index][1] <= start:
            return ()
        code_start, code_end, language = listings[index]
        if language:
            listing = self._listing
            if listing is None or listing.start != code_start:
                listing = engines.read_part(self._text, code_start, code_end, language)
                self._listing = listing
            return listing.seams_or_units(start, end)
        line_start = self._text.rfind("\n", max(code_start, start - _MAX_INDENT), start) + 1
        return indentation.seams(
            self._text, max(code_start, line_start or start), min(code_end, end)
        )

    def table_header(self, offset: int) -> str:
        index = bisect_right(self._layout.tables, offset, key=_FIRST) - 1
        if index < 0:
            return ""
        start, first_row, end = self._layout.tables[index]
        return self._original[start:first_row] if first_row <= offset < end else ""


def _sections(text: str, headings: list[tuple[int, int, str]]) -> list[Unit]:
    top: list[Unit] = []
    # Each open section: level, start, first line, title, children.
    stack: list[tuple[int, int, int, str, list[Unit]]] = []
    first = trim_start(text, 0, len(text))
    if first == len(text):
        return top
    offset = text.rfind("\n", 0, first) + 1
    line = text.count("\n", 0, offset) + 1
    if not headings or headings[0][0] > first:
        stack.append((ROW, offset, line, "", []))
    for start, level, title in [*headings, (len(text), -1, "")]:
        end = text.find("\n", offset + len(text[offset:start].rstrip()), start) + 1 or start
        last = max(end - 1, offset)
        end_line = line + text.count("\n", offset, last)
        while stack and stack[-1][0] >= level:
            closed, opening, first_line, name, children = stack.pop()
            category = "text" if closed == ROW else "section"
            unit = make_unit(opening, end, first_line, end_line, category, name, tuple(children))
            (stack[-1][4] if stack else top).append(unit)
        line = end_line + text.count("\n", last, start)
        offset = start
        stack.append((level, start, line, one_line(title), []))
    return top
