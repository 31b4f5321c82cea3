"""Turns the fitter's spans into chunks, with their ids, lines, category, scope and names."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from hashlib import sha256
from pathlib import PurePosixPath

from seamline.chunking.fitter import FREE, Enclosure, Piece, Span, enclose, lay_out
from seamline.lines import LineCounter
from seamline.records import Chunk, Source, Unit
from seamline.sources.languages import kind_of
from seamline.structure.symbols import Symbol, defines
from seamline.structure.units import descend, maker

_MOST_HEADS = 16
# Without a bound, the scopes of a deep nest would take quadratic space.
_DEEPEST_SCOPE = 64

_make_chunk = maker(Chunk)


def label(
    source: Source,
    spans: Sequence[Span],
    id_path: str,
    project: str,
    wanted: frozenset[str],
    excerpts: bool = False,
) -> list[Chunk]:
    """The chunks for the spans of one source.

    `wanted` are the categories that a filter asked for; each chunk gets one of them.
    `excerpts` says that the file's other chunks are labelled by other calls.
    """
    lines = LineCounter(source.text)
    plain = "misc" if kind_of(source.language) == "code" else "text"
    if wanted and plain not in wanted:
        plain = min(wanted)
    occurrences: dict[str, int] = {}
    chunks = []
    scoped: Enclosure | None = None
    scope: tuple[str, ...] = ()
    for span in spans:
        text = source.text[span.start : span.end]
        before = source.text.count(text, 0, span.start) if excerpts else occurrences.get(text, 0)
        occurrence = occurrences[text] = before + 1
        main = _main_piece(span.pieces)
        inside = main.inside
        if main.unit and main.unit.category == "section" and len(span.pieces) == 1:
            inside = enclose(main.unit, inside)  # a heading encloses its own text
        if inside is not scoped:
            around = inside.scope(_DEEPEST_SCOPE) if inside else ()
            scoped, scope = inside, tuple([unit.name for unit in around])
        page, end_page = _pages(source.pages, span.start, text) if source.pages else (None, None)
        chunks.append(
            _make_chunk(
                chunk_id(project, id_path, occurrence, text),
                source.path,
                source.language,
                text,
                span.start,
                span.end,
                lines.line_at(span.start),
                lines.line_at(span.end - 1),
                span.tokens,
                _category(main, wanted) or plain,
                scope,
                _names(span.pieces),
                span.context,
                page,
                end_page,
            )
        )
    return chunks


def chunk_id(project: str, path: str, occurrence: int, text: str) -> str:
    """A chunk's id. `occurrence` counts, from 1, the chunks of its file that have this text."""
    key = f"{project}\0{path}\0{occurrence}\0{text}"
    return sha256(key.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def label_excerpt(
    source: Source,
    id_path: str,
    start: int,
    end: int,
    tokens: int,
    units: Sequence[Unit] = (),
    inside: Enclosure | None = None,
    context: str = "",
) -> Chunk:
    """The chunk for a span that its caller chose, which holds `units` and starts `inside` one."""
    pieces = lay_out(source.text, Piece(start, end, 0, FREE, inside), units)
    span = Span(start, end, tokens, context, pieces)
    return label(source, [span], id_path, "", frozenset(), excerpts=True)[0]


class Contexts:
    """Gives the context, within `budget` tokens, of a chunk that starts with a given piece."""

    def __init__(
        self,
        text: str,
        path: str,
        table_header: Callable[[int], str],
        count: Callable[[str], int],
        budget: int,
    ) -> None:
        self._text = text
        self._path = path
        self._table_header = table_header
        self._count = count
        self._budget = budget
        self._heads: dict[int, str] = {}

    def __call__(self, piece: Piece) -> str:
        heads = []
        for unit in piece.inside.scope(_MOST_HEADS) if piece.inside else ():
            if unit.start < piece.start:  # or else the chunk shows the head itself
                if id(unit) not in self._heads:
                    self._heads[id(unit)] = Symbol(self._text, unit).head
                heads.append(self._heads[id(unit)])
        header = self._table_header(piece.start).rstrip("\r\n")
        choices = [(self._path, *heads[shed:], header) for shed in range(len(heads) + 1)]
        name = PurePosixPath(self._path).name
        for lines in (*choices, (name, header), (header or self._path,), (self._path,), (name,)):
            context = "".join(f"{line}\n" for line in lines if line)
            if self._count(context) <= self._budget:
                return context
        return ""


def _pages(starts: Sequence[int], start: int, text: str) -> tuple[int, int]:
    """The pages of the first and last characters of `text` that are not blank."""
    first, last = start + len(text) - len(text.lstrip()), start + len(text.rstrip()) - 1
    return bisect_right(starts, min(first, max(last, start))), bisect_right(
        starts, max(last, start)
    )


def _main_piece(pieces: Sequence[Piece]) -> Piece:
    """A piece of the largest part: a whole unit, or what the chunk holds of an opened one."""
    main, largest = pieces[0], 0
    opened: Enclosure | None = None
    part_start = main.start
    for piece in pieces:
        if piece.unit:
            opened, part_start = None, piece.start
            length = piece.end - part_start
        else:
            if piece.inside is not opened:
                opened, part_start = piece.inside, piece.start
            # A frame only joins its child, unless it is a section's own text.
            counts = opened and (not opened.unit.children or opened.unit.category == "section")
            length = piece.end - part_start if counts else 1
        if length > largest:
            main, largest = piece, length
    return main


def _category(piece: Piece, wanted: frozenset[str]) -> str:
    if piece.unit and (not wanted or piece.unit.category in wanted):
        return piece.unit.category
    link = piece.inside
    for _ in range(_DEEPEST_SCOPE - bool(piece.unit)):
        if not link:
            break
        if not wanted or link.unit.category in wanted:
            return link.unit.category
        link = link.outer
    return ""


def _names(pieces: Sequence[Piece]) -> tuple[str, ...]:
    units: list[Unit] = []
    for piece in pieces:
        link = piece.inside
        if link and link.unit.start == piece.start:
            begun = []
            while link and link.unit.start == piece.start:
                begun.append(link.unit)
                link = link.outer
            units.extend(reversed(begun))
        if piece.unit:
            units.append(piece.unit)
            if piece.unit.children:
                units.extend([unit for unit, _ in descend(piece.unit.children)])
    return tuple({unit.name: None for unit in units if defines(unit)})
