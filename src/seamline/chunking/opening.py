"""Opens a piece that is too large at its strongest seams: children, then down the ladder."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from seamline.chunking.pieces import BOUND, Piece, Step, cut, open_unit
from seamline.tokens import Ruler

_JOINER = "\u200d"
_LONGEST_CLUSTER = 16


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
        return open_unit(text, piece, piece.unit)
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
    seams = []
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
