"""The tree of units and its seams, which every engine gives, and how items are grouped into it.

A parser reports *items*, exact spans with a role. The boundary rules are applied here, once, for
every grammar and for the readers that work by indentation.
"""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import make_dataclass
from typing import Any, TypeVar

from seamline.deferred import lazy
from seamline.records import Unit
from seamline.structure.comments import is_doc_comment

CODE_CATEGORIES = (
    "comment",
    "function",
    "class",
    "type_definition",
    "variable",
    "include",
    "directive",
    "namespace",
    "interface",
    "protocol",
    "implementation",
    "misc",
)
CATEGORIES = (*CODE_CATEGORIES, "section", "text")

MAX_NAME = 200
WEAKEST = 255

# An item's role.
SOLID = 0  # has a body, so it is a unit of its own
LOOSE = 1  # has none, so it joins a run of its category
COMMENT = 2
PREFIX = 3  # a decorator or attribute: part of the item below
SUFFIX = 4  # a separator or the like: part of the item before
FRAME = 5  # part of the container itself, such as `else:`

# start, end, category, name, role, and what `OpenBody` needs to open it (None for a leaf)
Item = tuple[int, int, str, str, int, Any]
Body = tuple[Iterable[Item], int]  # a container's items, and the end of its head
OpenBody = Callable[[Any], Body]
_Span = list[Any]  # an Item that can grow

_MAX_INDENT = 400
_SHORT_ITEM = 80  # up to this length, an item joins the definition whose line it shares
_COMMENT_SAMPLE = 2000
_SPACE = re.compile(r"\s*")
_LONG_LINE = lazy(r"^.{500}.*+\n?", re.M)
_FILE_HEADER = lazy(r"\A#!|copyright|licen[cs]e|coding[:=]|frozen_string_literal", re.I)


_Record = TypeVar("_Record")


def maker(record: type[_Record]) -> Callable[..., _Record]:
    """Makes a frozen record, from all its fields in order, three times as fast as its class does.

    It fills a class that has the same slots but is not frozen, and then changes the class.
    """
    draft = make_dataclass("Draft", vars(record)["__slots__"], eq=False, repr=False, slots=True)

    def make(*fields: object) -> _Record:
        made: _Record = draft(*fields)
        made.__class__ = record
        return made

    return make


make_unit = maker(Unit)


class Structure:
    """The units of one source, in order, not overlapping, each child inside its parent.

    What lies in a container but in none of its children is the container's frame.
    """

    def __init__(self, units: Sequence[Unit]) -> None:
        self.units = units

    def seams(self, start: int, end: int) -> Sequence[int]:
        """The strongest seams strictly inside `start:end`, in order; none if it has none.

        The fitter asks only about a leaf or frame that is too large, then again about each part
        that is still too large, and at last cuts by lines. So one call gives one level, such as
        a body's statements or a table's rows. A seam is a line start unless the parts share a
        line, and lies above a statement's comment.
        """
        return ()

    def table_header(self, offset: int) -> str:
        """The header of the table whose body holds `offset`, or "" outside tables."""
        return ""


class SeamedStructure(Structure):
    """Units, with a function that finds their seams."""

    def __init__(self, units: Sequence[Unit], seams: Callable[[int, int], Sequence[int]]) -> None:
        super().__init__(units)
        self._seams = seams

    def seams(self, start: int, end: int) -> Sequence[int]:
        return self._seams(start, end)


class RankedSeams:
    """Offsets in order, each with a rank from 0, the strongest, to `WEAKEST`."""

    def __init__(self) -> None:
        self._offsets = array("q")
        self._ranks = bytearray()
        self._last = -1

    def add(self, offset: int, rank: int) -> None:
        """Add a seam at or after the last one."""
        if offset == self._last:
            self._ranks[-1] = min(self._ranks[-1], rank)
        else:
            self._last = offset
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


def descend(units: Sequence[Unit]) -> Iterator[tuple[Unit, int]]:
    """Every unit with its depth from 0, parents first. It does not recurse: depth is unbounded."""
    stack = [iter(units)]
    while stack:
        for unit in stack[-1]:
            yield unit, len(stack) - 1
            if unit.children:
                stack.append(iter(unit.children))
                break
        else:
            stack.pop()


# From items to units.


def build_units(text: str, items: Iterable[Item], open_body: OpenBody | None = None) -> list[Unit]:
    r"""The tree of units over `text`, in which every line ends at `\n`."""
    count, find, rfind = text.count, text.find, text.rfind
    spans = _group(text, items, 0, len(text), framed=False)
    _cover(text, spans)
    units: list[Unit] = []
    stack: list[tuple[Iterator[tuple[_Span, int]], list[Unit], _Span, int]] = []
    pending = _with_limits(spans, len(text))
    offset, line = 0, 1  # `offset` only moves forward, which keeps deep nests linear
    floor = 0  # where the unit or head before ends
    while True:
        for span, limit in pending:
            start, end, category, name, role, body = span
            if role == FRAME:
                floor = end
                continue
            newline = rfind("\n", floor - 1 if floor else 0, start)
            if newline >= 0 or not (floor or stack):
                start = newline + 1
            end = find("\n", end, limit) + 1 or (limit if limit == len(text) or not stack else end)
            line += count("\n", offset, start)
            if body is not None and open_body is not None:
                members, floor = open_body(body)
                stack.append((pending, units, [start, end, category, name], line))
                inner = _group(text, members, floor, end, framed=True)
                pending, units, offset = _with_limits(inner, end), [], start
                break
            first_line = line
            offset, floor = end - 1, end
            line += count("\n", start, offset)
            units.append(make_unit(start, end, first_line, line, category, name, ()))
        else:
            if not stack:
                return units
            children = tuple(units)
            pending, units, (start, floor, category, name), first_line = stack.pop()
            line += count("\n", offset, floor - 1)
            offset = floor - 1
            units.append(make_unit(start, floor, first_line, line, category, name, children))


def _with_limits(spans: list[_Span], closing: int) -> Iterator[tuple[_Span, int]]:
    """Each span with the offset that it may grow to."""
    return zip(spans, [*[span[0] for span in spans[1:]], closing], strict=False)


def _cover(text: str, spans: list[_Span]) -> None:
    """Stretch top-level spans over whatever the parser left out, so that no text is lost."""
    first = trim_start(text, 0, len(text))
    if first == len(text):
        spans.clear()
        return
    if not spans:
        spans.append([first, first, "misc", "", LOOSE, None])
    spans[0][0] = first
    for span, limit in _with_limits(spans, len(text)):
        if not text[span[1] : limit].isspace():
            span[1] = trim_end(text, span[1], limit)


def _group(text: str, items: Iterable[Item], low: int, high: int, *, framed: bool) -> list[_Span]:
    count = text.count
    head: _Span = [low, low, "", "", FRAME, None]
    spans = [head]
    last = head
    edge = low  # the end of the item before, comments included
    lead = -1  # the start of the comments and decorators that wait for their item
    lead_breaks = 0
    decorated = False
    for start, end, category, name, role, body in items:
        if start < edge:
            start = trim_start(text, edge, end)
        if end > high:
            end = high
        if end <= start:
            continue
        if text[end - 1].isspace() or text[start].isspace():
            start = trim_start(text, start, end)
            end = trim_end(text, start, end)
            if end == start:
                continue
        breaks = count("\n", edge, start) if edge or framed else 2
        if role > LOOSE:
            if role == SUFFIX and lead < 0 and last is not head:
                last[1] = edge = end
                continue
            if role == COMMENT and not breaks and lead < 0:
                last[1] = edge = end
                continue
            if role in (COMMENT, PREFIX):
                if lead >= 0 and breaks > 1 and not decorated:
                    last = _add_comment(spans, lead, edge)
                    lead = -1
                if lead < 0:
                    lead, lead_breaks = start, breaks
                decorated = decorated or role == PREFIX
                edge = end
                continue
            if role == SUFFIX or not framed:
                category, role = "misc", LOOSE
        if lead >= 0:
            opens_file = last is head and not framed
            if decorated or _describes(text, lead, edge, breaks, name, role, opens_file):
                start, breaks = lead, lead_breaks
            else:
                last = _add_comment(spans, lead, edge)
            lead, decorated = -1, False
        edge = end
        if role == LOOSE:
            if last[4] == LOOSE and last[2] == category and (breaks < 2 or category == "include"):
                last[1] = end
                last[3] = last[3] or name
                continue
            if not breaks and (last[4] == LOOSE or end - start <= _SHORT_ITEM > end - last[1]):
                last[1] = end
                continue
        elif not breaks and last[4] == LOOSE and last[1] - last[0] <= _SHORT_ITEM:
            start = spans.pop()[0]
        last = [start, end, category, name, role, body]
        spans.append(last)
    if lead >= 0:
        _add_comment(spans, lead, edge)
    return spans[1:]


def _add_comment(spans: list[_Span], start: int, end: int) -> _Span:
    if spans[-1][4] == COMMENT:
        spans[-1][1] = end
    else:
        spans.append([start, end, "comment", "", COMMENT, None])
    return spans[-1]


def _describes(
    text: str, start: int, end: int, breaks: int, name: str, role: int, opens_file: bool
) -> bool:
    """Whether the comment at `start:end` belongs to the item `breaks` line ends below it."""
    if role == FRAME or breaks > 2:
        return False
    if breaks < 2 and (role == SOLID or not opens_file or not breaks):
        return True
    comment = text[start : min(end, start + _COMMENT_SAMPLE)]
    if opens_file:
        return breaks < 2 and not _FILE_HEADER.search(comment)
    if is_doc_comment(comment):
        return True
    return role == SOLID and len(name) > 3 and name in re.findall(r"\w+", comment)


# Whitespace and lines, for the readers.


def trim_end(text: str, start: int, end: int) -> int:
    """`end`, moved back over whitespace but not past `start`."""
    while end > start:
        tail = text[max(start, end - 64) : end]
        kept = len(tail.rstrip())
        end -= len(tail) - kept
        if kept:
            break
    return end


def trim_start(text: str, start: int, end: int) -> int:
    """`start`, moved on over whitespace but not past `end`."""
    space = _SPACE.match(text, start, end)
    return space.end() if space else start


def start_of_line(text: str, offset: int) -> int:
    """The start of the line if `offset` is its first character, else -1."""
    if offset and not text[offset - 1 : offset].isspace():
        return -1
    start = text.rfind("\n", max(0, offset - _MAX_INDENT), offset) + 1
    if not start and offset > _MAX_INDENT:
        return -1
    return start if start == offset or text[start:offset].isspace() else -1


def long_line_seams(text: str, start: int, end: int) -> list[int]:
    """Seams around each minified line, so that it is asked about by itself."""
    first = trim_start(text, start, end)
    edges = {edge for line in _LONG_LINE.finditer(text, start, end) for edge in line.span()}
    return sorted(edge for edge in edges if first < edge < end)


def one_line(text: str) -> str:
    """`text` as a name or head: single spaces, and no longer than `MAX_NAME`."""
    return " ".join(text[: MAX_NAME * 10].split())[:MAX_NAME].rstrip()
