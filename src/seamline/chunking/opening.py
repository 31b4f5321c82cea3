"""Opens a piece that is too large at its strongest seams: children, then down the ladder."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from seamline.chunking.pieces import BOUND, Piece, Step, cut, open_unit
from seamline.records import Unit
from seamline.structure import prose
from seamline.tokens import Ruler

_JOINER = "\u200d"
_LONGEST_CLUSTER = 16
_MOST_MENTIONS = 32
_COMMENT = re.compile(r"\s*+(?:#[\s#]|//|/\*|\*[\s/]|--)")


def open_piece(
    text: str, piece: Piece, ladder: Sequence[Step], ruler: Ruler, room: int
) -> list[Piece]:
    """Finer pieces that cover `piece`, or none if it is a single character."""
    core_end = piece.unit.end if piece.unit else _end_of_core(text, piece, len(ladder))
    if piece.start < core_end < piece.end and ruler.fits(piece.start, core_end, room):
        # Only the blanks after it are too much, and they must not cost it a cut.
        blanks = replace(piece, start=core_end, unit=None)
        return [replace(piece, end=core_end, tie=BOUND), blanks]
    if piece.unit:
        parts = open_unit(text, piece, piece.unit)
        if piece.unit.category == "function" and not piece.unit.children:
            start, end = _function_proper(text, piece.unit)
            edges = [seam for seam in (start, end) if piece.start < seam < piece.unit.end]
            if edges and ruler.fits(start, end, room):
                return cut(parts[0], edges, 0)
        return parts
    step = piece.step
    while step < len(ladder):
        if seams := ladder[step](piece.start, piece.end):
            return cut(piece, seams, step + 1)
        # A step that is listed again descends by levels, and there are no more.
        spent = ladder[step]
        while step < len(ladder) and ladder[step] is spent:
            step += 1
    if piece.end - piece.start == 1:
        return []
    return cut(piece, _between_characters(text, piece, ruler, room), step)


def _function_proper(text: str, unit: Unit) -> tuple[int, int]:
    """A function without the notes that a blank line parts from it, and the comments after it."""
    name = re.split(r"::|\.", unit.name)[-1]
    head = text.find(name, unit.start, unit.end)
    for _ in range(_MOST_MENTIONS):
        line = max(text.rfind("\n", unit.start, max(head, 0)) + 1, unit.start)
        if head < 0 or not _COMMENT.match(text, line, head):
            break
        head = text.find(name, head + 1, unit.end)
    else:
        head = -1
    start = max(prose.paragraphs(text, unit.start, head + 1), default=unit.start)
    end = line = unit.end
    while (line := text.rfind("\n", start, line - 1) + 1) and _COMMENT.match(text, line, end):
        end = line
    return start, end


def _end_of_core(text: str, piece: Piece, last_step: int) -> int:
    """Where `piece` ends without the blank lines after it, or else without its last spaces."""
    end = piece.end
    while end > piece.start and text[end - 1].isspace():
        tail = text[max(end - 256, piece.start) : end]
        end -= len(tail) - len(tail.rstrip())
    line_end = text.find("\n", end, piece.end) + 1
    if end == piece.start or (line_end == piece.end and piece.step < last_step):
        return piece.end
    return line_end if 0 < line_end < piece.end else end


def _between_characters(text: str, piece: Piece, ruler: Ruler, room: int) -> list[int]:
    seams: list[int] = []
    start = piece.start
    while True:
        end = ruler.reach(start, room)
        if end >= piece.end:
            if seams:
                return seams
            end = piece.end - max((piece.end - start) // 8, 1)  # the guess was too hopeful
        start = _before_cluster(text, start, max(end, start + 1))
        if start == piece.end:
            return seams
        seams.append(start)


def _before_cluster(text: str, start: int, end: int) -> int:
    """Step back so that no accent, joined emoji or CRLF is parted, if that leaves any text."""
    for seam in range(end, max(start, end - _LONGEST_CLUSTER), -1):
        pair = text[seam - 1 : seam + 1]
        if pair != "\r\n" and _JOINER not in pair and unicodedata.category(pair[-1])[0] != "M":
            return seam
    return end
