"""Ladders: the ever weaker seams at which a piece that is too large is opened."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from seamline.chunking import faults
from seamline.chunking.pieces import Step
from seamline.structure import prose
from seamline.structure.base import Structure

# Levels of statements inside one leaf. The bound keeps time linear in any nest.
_LEVELS = 24
_IN_A_SENTENCE = (prose.clauses, prose.words, prose.symbols)


def steps(text: str, *finders: prose.Finder) -> list[Step]:
    return [partial(finder, text) for finder in finders]


def for_lines(text: str) -> list[Step]:
    return steps(text, prose.lines, prose.words, prose.symbols)


def for_prose(text: str) -> list[Step]:
    def keeping_headings(finder: prose.Finder) -> Step:
        return lambda start, end: [
            seam for seam in finder(text, start, end) if not faults.in_document(text, seam)
        ]

    return [
        keeping_headings(prose.paragraphs),
        keeping_headings(prose.closed_lines),
        *steps(text, prose.sentences, prose.lines, *_IN_A_SENTENCE),
    ]


def for_structure(
    text: str, structure: Structure, fits: Callable[[int, int], bool], is_document: bool
) -> list[Step]:
    statements = [_Statements(text, structure, fits)] * _LEVELS
    if is_document:
        lines = (prose.paragraphs, prose.closed_lines, prose.lines)
        return [*statements, *steps(text, *lines, prose.sentences, *_IN_A_SENTENCE)]
    return [
        *statements,
        *steps(text, prose.paragraphs, prose.lines, prose.statements, *_IN_A_SENTENCE),
    ]


class _Statements:
    """A structure's seams, but for those inside a line that fits."""

    def __init__(self, text: str, structure: Structure, fits: Callable[[int, int], bool]) -> None:
        self._text = text
        self._structure = structure
        self._fits = fits
        self._line = range(0)
        self._line_fits = True

    def __call__(self, start: int, end: int) -> Sequence[int]:
        for _ in range(_LEVELS):
            found = self._structure.seams(start, end)
            usable = [
                seam for seam in found if self._text[seam - 1] == "\n" or self._in_long_line(seam)
            ]
            if usable or not found:
                return usable
            start, end = max(pairwise((start, *found, end)), key=lambda part: part[1] - part[0])
        return ()

    def _in_long_line(self, offset: int) -> bool:
        if offset not in self._line:
            text = self._text
            self._line = range(
                text.rfind("\n", 0, offset) + 1, text.find("\n", offset) + 1 or len(text)
            )
            self._line_fits = self._fits(self._line.start, self._line.stop)
        return not self._line_fits
