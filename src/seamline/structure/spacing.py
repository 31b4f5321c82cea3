"""Whitespace and lines around an offset, at a cost that a long line cannot blow up."""

import re

MAX_NAME = 200
_MAX_INDENT = 400

_SPACE = re.compile(r"\s*")
_LONG_LINE = re.compile(r"^.{500}.*+\n?", re.M)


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
