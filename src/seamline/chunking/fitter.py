"""The fitter: pieces and a size become spans. Every guarantee on size and cuts is kept here.

It reaches as far as the size allows, and opens the piece that it stops in only if that piece could
never fit. So each seam within reach is one that it may cut at, and it takes the best.

The records come first, then `Fitter`, then how a piece is opened and where an overlap starts.
"""

import re
import unicodedata
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from seamline.errors import OptionError
from seamline.records import Unit
from seamline.structure.comments import comment_end, starts_comment
from seamline.structure.symbols import Symbol, bare_name
from seamline.structure.units import trim_start
from seamline.tokens import Ruler

# How a piece is tied to the next. A chunk ends at a STOP unless that leaves it tiny, always at a
# BREAK, and at a BOUND seam only when nothing else fits.
BREAK, STOP, FREE, BOUND = range(4)
# What is wrong with a cut, from the least to the worst.
SOUND, TINY, AWKWARD, STRANDING, HEADING, LONE_BRACE, BLANK = range(7)

_MOST_PARTS = 2_000_000
_PARTS_AT_ONCE = 50_000  # each takes about 170 bytes
_MANY_PIECES = 64
_SLACK = 4  # tokens that a cut inside a line may add
_LONGEST_CLUSTER = 16  # characters that show as one

_JOINER = "\u200d"
_BRACES = " \t\r\n{}()[];,"
_FILLED = re.compile(r"\S")
_SUBSTANCE = re.compile(r"[^\s{}()\[\];,]")

Step = Callable[[int, int], Sequence[int]]  # the seams of one strength inside a span


@dataclass(slots=True)
class Enclosure:
    """A unit that was opened, linked to the opened unit around it."""

    unit: Unit
    outer: "Enclosure | None"
    named: "Enclosure | None"  # the nearest one further out that belongs in a scope

    def scope(self, limit: int) -> list[Unit]:
        """The innermost `limit` named units, outermost first."""
        units: list[Unit] = []
        link = self if _scopes(self.unit) else self.named
        while link and len(units) < limit:
            units.append(link.unit)
            link = link.named
        return units[::-1]


@dataclass(slots=True)
class Piece:
    """`start:end`, and the seam at its end: a lower `rank` is a stronger seam."""

    start: int
    end: int
    rank: int
    tie: int
    inside: Enclosure | None
    unit: Unit | None = None  # the whole unit that it is, if it is one
    step: int = 0  # the first step of the ladder that may open it
    depth: int = 0  # the rank of seams that opening it reveals
    seams: Sequence[int] = ()  # if it only stands for many parts that are not made yet


@dataclass(frozen=True, slots=True)
class Seams:
    """What a strategy proposes for one text."""

    text: str  # with the line ends of `lines.with_newlines`
    runs: Sequence[Sequence[Piece]]  # no chunk or overlap goes from one run into the next
    ladder: Sequence[Step]  # ever weaker seams, for pieces that are too large
    overlap_steps: Sequence[Step]  # where an overlap may start, best first
    fault: Callable[[int], int]  # what the text around an offset has against a cut there
    least: int  # a chunk under this many tokens is tiny
    has_headings: bool = False  # whether `fault` may find one, with sections to open for it


@dataclass(slots=True)
class Span:
    """A chunk's place. `pieces` cover it but for its overlap."""

    start: int
    end: int
    tokens: int
    context: str
    pieces: list[Piece]


class Fitter:
    """Fits one text. `context` gives what goes before a chunk that starts with a given piece."""

    def __init__(
        self,
        seams: Seams,
        ruler: Ruler,
        size: int,
        overlap: int = 0,
        context: Callable[[Piece], str] | None = None,
    ) -> None:
        self._seams = seams
        self._text = seams.text
        self._ruler = ruler
        self._size = size
        self._overlap = overlap
        self._context = context
        self._added = ruler.count("") if context else 0
        self._least = max(seams.least, overlap + 1) if overlap else seams.least
        self._ahead: list[Piece] = []  # the next piece is last
        self._run_end = self._substance_end = 0

    def fit(self) -> list[Span]:
        """The chunks' places, in order."""
        return [span for run in self._seams.runs for span in self._fit_run(run)]

    def _fit_run(self, run: Sequence[Piece]) -> list[Span]:
        self._ahead = list(reversed(run))
        start, self._run_end = run[0].start, run[-1].end
        self._substance_end = start + len(self._text[start : self._run_end].rstrip(_BRACES))
        spans: list[Span] = []
        covered = start
        while self._ahead:
            body = self._ahead[-1].start
            before = spans[-1] if spans and spans[-1].end == body else None
            span = self._next_span(before)
            if _FILLED.search(self._text, body, span.end):
                if covered < body:
                    self._widen(span, covered, span.end)
                span.pieces = _joined(span.pieces)
                spans.append(span)
            elif spans:
                self._widen(spans[-1], spans[-1].start, span.end)
            covered = spans[-1].end if spans else start
        return spans

    def _widen(self, span: Span, start: int, end: int) -> None:
        """Take in whitespace that no chunk holds, if it fits after all."""
        if self._ruler.fits(start, end, self._size):
            tokens = self._measure(span.context, start, end)
            if tokens <= self._size:
                span.start, span.end, span.tokens = start, end, tokens

    def _next_span(self, before: Span | None) -> Span:
        """Take the next chunk, giving up overlap, wholeness and context only as it must."""
        body = self._ahead[-1].start
        overlap = self._overlap if before else 0
        context = self._context(self._ahead[-1]) if self._context else ""
        while True:
            start = body
            if before and overlap:
                steps = self._seams.overlap_steps
                start = _overlap_start(self._ruler, steps, before.start, body, overlap)
            span = self._best_span(start, body, context)
            if span and (start == body or _FILLED.search(self._text, body, span.end)):
                return span
            if span:
                self._ahead.extend(reversed(span.pieces))
            if start < body:
                overlap //= 2
            elif not self._open(self._size - self._context_size(context)):
                if not context:
                    raise self._too_small(body)
                context = ""

    def _best_span(self, start: int, body: int, context: str) -> Span | None:
        budget = self._size - self._context_size(context)
        limit = self._ruler.reach(start, budget)
        judge = self._judge(start, body, limit)
        pieces, settled = self._gather(body, limit, judge)
        while pieces:
            count = len(pieces) if settled else self._choose(pieces, judge) + 1
            if count == len(pieces) and self._strands_heading(pieces, limit, judge):
                pieces += self._start_of_text(start, limit, budget, judge)
                count = self._choose(pieces, judge) + 1
            end = pieces[count - 1].end
            tokens = self._measure(context, start, end)
            if tokens <= self._size:
                self._ahead.extend(reversed(pieces[count:]))
                return Span(start, end, tokens, context, pieces[:count])
            # The reach was a guess. Try again with what should fit at the true rate.
            limit = min(end - 1, start + (end - start) * self._size // tokens)
            while len(pieces) >= count or (len(pieces) > 2 and pieces[-2].end > limit):
                self._ahead.append(pieces.pop())
            settled = False
        return None

    def _gather(
        self, body: int, limit: int, judge: Callable[[Piece], int]
    ) -> tuple[list[Piece], bool]:
        """The pieces within reach, and whether the chunk is known to end with the last."""
        ahead = self._ahead
        pieces: list[Piece] = []
        while ahead:
            piece = ahead[-1]
            if piece.end > limit:
                room = self._size - self._overlap
                if self._context:
                    room -= self._context_size(self._context(piece))
                if not self._ruler.fits(piece.start, piece.end, room) and self._open(room):
                    continue
                if not _FILLED.search(self._text, body, piece.start):
                    pieces.append(ahead.pop())  # no chunk yet, and the reach may fall short
                return pieces, False
            pieces.append(ahead.pop())
            if piece.tie <= STOP and judge(piece) <= (AWKWARD if piece.tie == BREAK else SOUND):
                break
        return pieces, True

    def _strands_heading(
        self, pieces: list[Piece], limit: int, judge: Callable[[Piece], int]
    ) -> bool:
        """Whether `pieces` are only headings, above a unit that should be opened for them."""
        if not self._seams.has_headings:
            return False
        last, below = pieces[-1], self._ahead[-1] if self._ahead else None
        if not (below and _starts_unit(below) and _gives_way(below, limit)):
            return False
        closes_section = last.unit and last.unit.children  # a heading there has no text to keep to
        return (
            not closes_section
            and judge(last) == HEADING
            and all(judge(piece) >= HEADING for piece in pieces)
            and self._ruler.fits(pieces[0].start, last.end, (self._size - self._overlap) // 2)
        )

    def _start_of_text(
        self, start: int, limit: int, budget: int, judge: Callable[[Piece], int]
    ) -> list[Piece]:
        """Pieces within reach after a heading, opened no further than it takes to have text."""
        ahead = self._ahead
        pieces: list[Piece] = []
        has_text = False
        while ahead:
            if ahead[-1].end <= limit:
                pieces.append(ahead.pop())
                has_text = has_text or judge(pieces[-1]) < HEADING
                continue
            room = max(budget - self._ruler.size(start, ahead[-1].start), 1)
            if has_text or not (_gives_way(ahead[-1], limit) and self._open(room)):
                break
        return pieces

    def _open(self, room: int) -> bool:
        parts = _open_piece(self._text, self._ahead[-1], self._seams.ladder, self._ruler, room)
        if parts:
            self._ahead[-1:] = reversed(parts)
        return bool(parts)

    def _judge(self, start: int, body: int, limit: int) -> Callable[[Piece], int]:
        """What is wrong with ending, after a given piece, the chunk that starts at `start`."""
        text, ruler, least, run_end = self._text, self._ruler, self._least, self._run_end
        substance = _SUBSTANCE.search(text, body, limit + 1)
        braces_until = substance.start() if substance else limit
        tiny_until = ruler.reach(start, least) if least else start
        faults: dict[int, int] = {}

        def judge(piece: Piece) -> int:
            end = piece.end
            if end <= braces_until and not _FILLED.search(text, body, end):
                return BLANK
            if end == run_end:
                return SOUND
            if end <= braces_until or end >= self._substance_end:
                return LONE_BRACE
            if end not in faults:
                faults[end] = self._seams.fault(end)
            if fault := max(faults[end], STRANDING) if piece.tie == BOUND else faults[end]:
                return fault
            tiny_rest = run_end - end < 8 * least and ruler.fits(end, run_end, least - 1)
            return TINY if end < tiny_until or tiny_rest else SOUND

        return judge

    @staticmethod
    def _choose(pieces: list[Piece], judge: Callable[[Piece], int]) -> int:
        """The index of the strongest sound seam, or else of the least faulty; the last such."""
        best = len(pieces) - 1
        if not best:
            return best
        best_fault, best_rank = judge(pieces[best]), pieces[best].rank
        for index in range(best - 1, -1, -1):
            piece = pieces[index]
            if best_fault == SOUND and piece.rank >= best_rank:
                continue
            fault = judge(piece)
            if fault < best_fault or fault == SOUND:
                best, best_fault, best_rank = index, fault, piece.rank
        return best

    def _measure(self, context: str, start: int, end: int) -> int:
        if context:
            return self._ruler.count(context + self._ruler.text[start:end])
        return self._ruler.size(start, end)

    def _context_size(self, context: str) -> int:
        return self._ruler.count(context) - self._added if context else 0

    def _too_small(self, offset: int) -> OptionError:
        needed = self._ruler.size(offset, offset + 1)
        return OptionError(
            f"size {self._size} is too small for the character {self._ruler.text[offset]!r}, "
            f"which takes {needed} tokens; choose a size of {needed} or more"
        )


def _starts_unit(piece: Piece) -> bool:
    return bool(piece.unit or (piece.inside and piece.inside.unit.start == piece.start))


def _gives_way(piece: Piece, limit: int) -> bool:
    """Whether a piece that fits may be cut for a heading's sake. A definition never is."""
    unit = piece.unit
    if unit is None or unit.category == "section":
        return True
    is_cell = unit.category == "misc" and bool(unit.children)
    return is_cell and unit.children[0].end <= limit


def _joined(pieces: list[Piece]) -> list[Piece]:
    """One piece for many that lie in one leaf. Kept to the end, they would dwarf the text."""
    first = pieces[0]
    if len(pieces) < _MANY_PIECES or any(p.unit or p.inside is not first.inside for p in pieces):
        return pieces
    return [replace(pieces[-1], start=first.start)]


# Opening a piece


def _open_piece(
    text: str, piece: Piece, ladder: Sequence[Step], ruler: Ruler, room: int
) -> list[Piece]:
    """Finer pieces that cover `piece`, or none if it is a single character."""
    if piece.seams:
        return _first_parts(piece, piece.seams, piece.step)
    core_end = piece.unit.end if piece.unit else _end_of_core(text, piece, len(ladder))
    if piece.start < core_end < piece.end and ruler.fits(piece.start, core_end, room):
        # Only the blanks after it are too much, and they must not cost it a cut.
        blanks = replace(piece, start=core_end, unit=None)
        return [replace(piece, end=core_end, tie=BOUND), blanks]
    if piece.unit:
        parts = open_unit(text, piece, piece.unit)
        if _may_fit_without_comments(text, piece.unit, ruler, room):
            for start, end in _without_comments(text, piece.unit):
                edges = [seam for seam in (start, end) if piece.start < seam < piece.unit.end]
                if edges and ruler.fits(start, end, room):
                    return cut(parts[0], edges, 0)
        return parts
    step = piece.step
    while step < len(ladder):
        if seams := ladder[step](piece.start, piece.end):
            return _first_parts(piece, seams, step + 1)
        # A step that is listed again descends by levels, and there are no more.
        spent = ladder[step]
        while step < len(ladder) and ladder[step] is spent:
            step += 1
    if piece.end - piece.start == 1:
        return []
    return cut(piece, _between_characters(text, piece, ruler, room), step)


def _may_fit_without_comments(text: str, unit: Unit, ruler: Ruler, room: int) -> bool:
    """Whether it is a function whose head is worth reading: most are too large from the name on."""
    if unit.category != "function" or unit.children:
        return False
    name = text.rfind(bare_name(unit.name), unit.start, unit.end)
    last_line = text.rfind("\n", unit.start, unit.end - 1) + 1
    if not 0 <= name < last_line or starts_comment(text, last_line, unit.end):
        return True
    return ruler.fits(name, unit.end, room + _SLACK)


def _without_comments(text: str, function: Unit) -> Iterator[tuple[int, int]]:
    """Ever less of a function: without loose notes, without its comment, without decorators."""
    symbol = Symbol(text, function)
    start, end = symbol.core
    yield start, end
    code = start
    while (after := comment_end(text, code)) and after < end:
        code = after
    for first in (trim_start(text, code, end), symbol.head_start):
        if start < (line := text.rfind("\n", start, first) + 1) < end:
            start = line
            yield start, end


def open_unit(text: str, piece: Piece, unit: Unit, tie: int = FREE) -> list[Piece]:
    """The children and frame of the unit that `piece` is, with `tie` between the children."""
    inside = enclose(unit, piece.inside)
    last = min(piece.tie, STOP) if piece.tie != BOUND else BOUND
    whole = Piece(piece.start, piece.end, piece.rank, last, inside, None, 0, piece.depth)
    return lay_out(text, whole, unit.children, tie)


def lay_out(text: str, whole: Piece, units: Sequence[Unit], tie: int = FREE) -> list[Piece]:
    """Cover `whole` with its units and the frame between them. Blank lines join what is above."""
    if not units:
        return [whole]
    inside, rank, depth = whole.inside, whole.depth + 1, whole.depth + 2
    # A section's own text is no mere head: it need not join its first subsection.
    head_tie = tie if inside is None or inside.unit.category == "section" else BOUND
    pieces: list[Piece] = []
    cursor = whole.start

    def add_gap(end: int) -> bool:
        filled = _FILLED.search(text, cursor, end)
        if not pieces:
            frame_tie = head_tie if filled else BOUND
            pieces.append(Piece(cursor, end, rank, frame_tie, inside, None, 0, depth))
        elif filled:
            start = text.rfind("\n", cursor, filled.start()) + 1 or cursor
            pieces[-1].end = start
            pieces[-1].rank -= 1  # `public:` and its like part more than a blank line does
            pieces.append(Piece(start, end, rank, head_tie, inside, None, 0, depth))
        else:
            pieces[-1].end = end
        return filled is not None

    for unit in units:
        if pieces and text[cursor : unit.start].isspace():
            pieces[-1].end = unit.start
        elif unit.start > cursor:
            add_gap(unit.start)
        pieces.append(Piece(unit.start, unit.end, rank, tie, inside, unit, 0, depth))
        cursor = unit.end
    if cursor < whole.end and add_gap(whole.end) and inside:
        pieces[-2].tie = BOUND
    pieces[-1].rank, pieces[-1].tie = whole.rank, whole.tie
    return pieces


def cut(piece: Piece, seams: Sequence[int], step: int, tie: int = FREE) -> list[Piece]:
    """The parts of `piece` between `seams`, which `step` of the ladder opens next."""
    rank, depth, inside = piece.depth + 1, piece.depth + 2, piece.inside
    parts = [
        Piece(start, end, rank, tie, inside, None, step, depth)
        for start, end in zip((piece.start, *seams), (*seams, piece.end), strict=True)
    ]
    parts[-1].rank, parts[-1].tie = piece.rank, piece.tie
    return parts


def _first_parts(piece: Piece, seams: Sequence[int], step: int) -> list[Piece]:
    """As `cut`, but if the parts are very many, the last one stands for most of them."""
    if len(seams) > _MOST_PARTS:
        # A part that is too large after all is opened by the same step again.
        stride = 2 * len(seams) // _MOST_PARTS
        seams, step = seams[stride::stride], piece.step
    if len(seams) < 2 * _PARTS_AT_ONCE:
        return cut(piece, seams, step)
    parts = cut(piece, seams[:_PARTS_AT_ONCE], step)
    parts[-1].depth, parts[-1].seams = piece.depth, array("q", seams[_PARTS_AT_ONCE:])
    return parts


def enclose(unit: Unit, outer: Enclosure | None) -> Enclosure:
    """`unit`, opened inside `outer`."""
    return Enclosure(unit, outer, outer and (outer if _scopes(outer.unit) else outer.named))


def _scopes(unit: Unit) -> bool:
    return bool(unit.name) and unit.category not in ("directive", "include", "comment")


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


# Overlap


def _overlap_start(ruler: Ruler, steps: Sequence[Step], start: int, end: int, budget: int) -> int:
    """Where the longest end of `start:end` within `budget` starts.

    It takes the seams of the first of `steps` that give at least a word, or else characters.
    """
    text = ruler.text
    filled_end = start + len(text[start:end].rstrip())

    def earliest(seams: Sequence[int], budget: int) -> int | None:
        index = bisect_left(seams, True, key=lambda seam: ruler.fits(seam, end, budget))
        # Counts are not quite monotonic, so the answer is checked.
        return next((seam for seam in seams[index:] if ruler.size(seam, end) <= budget), None)

    # Tokens that a model adds to every text are paid once, so they may be left out if need be.
    for allowed in dict.fromkeys((budget, budget + ruler.count(""))):
        for step in steps:
            found = earliest(step(start, filled_end), allowed)
            if found is not None:
                return found
            if ruler.fits(start, end, allowed):
                return start
    found = earliest(range(start, end), allowed)
    return end if found is None else found
