"""A file's units as the bytes that an index keeps, so that navigation never parses again.

The bytes are a version and then deflated JSON with a column for each field, parents first.
Offsets and lines are stored as differences, which are small and compress well.
"""

import json
import zlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from seamline.records import Unit
from seamline.structure.units import descend

_VERSION = b"\x01"
_RAW = -15  # deflate without a header or checksum


def encode_units(units: Sequence[Unit]) -> bytes:
    """The tree of units as bytes, which are never empty."""
    rows, start, line = [], 0, 0
    for unit, depth in descend(units):
        offsets = unit.start - start, unit.end - unit.start
        lines = unit.start_line - line, unit.end_line - unit.start_line
        rows.append((depth, *offsets, *lines, unit.category, unit.name))
        start, line = unit.start, unit.start_line
    columns = json.dumps(list(zip(*rows, strict=True)), separators=(",", ":"))
    return _VERSION + zlib.compress(columns.encode(), wbits=_RAW)


def decode_units(stored: bytes) -> list[Unit] | None:
    """The units that `encode_units` was given, or None if these bytes are not from it."""
    if not stored.startswith(_VERSION):
        return None
    depths, steps, sizes, line_steps, heights, categories, names = (
        json.loads(zlib.decompress(stored[1:], _RAW)) or [[]] * 7
    )
    starts, lines = accumulate(steps), accumulate(line_steps)
    rows = zip(depths, starts, sizes, lines, heights, categories, names, strict=True)
    # Backwards, a unit comes right after its children, which wait one level deeper.
    waiting: defaultdict[int, list[Unit]] = defaultdict(list)
    for depth, start, size, line, height, category, name in reversed(list(rows)):
        children = tuple(waiting.pop(depth + 1)[::-1]) if depth + 1 in waiting else ()
        waiting[depth].append(
            Unit(start, start + size, line, line + height, category, name, children)
        )
    return waiting[0][::-1]
