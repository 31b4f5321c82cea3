"""Items to units: whole lines, comments attached, runs joined, containers opened.

A parser reports *items*, exact spans with a role. The boundary rules are applied here, once, for
every grammar and for the readers that work by indentation.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from seamline.records import Unit
from seamline.structure.spacing import trim_end, trim_start

SOLID = 0  # has a body, so it is a unit of its own
LOOSE = 1  # has none, so it joins a run of its category
COMMENT = 2
PREFIX = 3  # a decorator or attribute: part of the item below
SUFFIX = 4  # a separator or the like: part of the item before
FRAME = 5  # part of the container itself, such as `else:`

_SHORT_ITEM = 80  # up to this length, an item joins the definition whose line it shares
_COMMENT_SAMPLE = 2000

# start, end, category, name, role, and what `OpenBody` needs to open it (None for a leaf)
Item = tuple[int, int, str, str, int, Any]
Body = tuple[Iterable[Item], int]  # a container's items, and the end of its head
OpenBody = Callable[[Any], Body]
_Span = list[Any]  # an Item that can grow

_FILE_HEADER = re.compile(r"\A#!|copyright|licen[cs]e|coding[:=]|frozen_string_literal", re.I)
_DOC_COMMENT = re.compile(r"/\*\*[^*]|///[^/]|-- \||---[^-]")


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
            units.append(Unit(start, end, first_line, line, category, name))
        else:
            if not stack:
                return units
            children = tuple(units)
            pending, units, (start, floor, category, name), first_line = stack.pop()
            line += count("\n", offset, floor - 1)
            offset = floor - 1
            units.append(Unit(start, floor, first_line, line, category, name, children))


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
    if _DOC_COMMENT.match(comment):
        return True
    return role == SOLID and len(name) > 3 and name in re.findall(r"\w+", comment)
