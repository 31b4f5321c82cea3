"""Where sentences start: the places at which a topic may change."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise

from seamline.chunking.semantic.settings import SemanticSettings
from seamline.structure import prose

_PLAIN_DELIMITERS = (". ", "! ", "? ", "\n")
# A longer sentence is taken for text without capitals or punctuation, and read in parts.
_LONGEST, _PART = 480, 120


def sentence_starts(
    text: str,
    span: tuple[int, int],
    settings: SemanticSettings,
    is_document: bool,
    paragraphs: Collection[int],
    fault: Callable[[int], int],
) -> list[int]:
    """The starts inside `span`, less those at which a cut would be faulty."""
    if follows_delimiters(settings):
        found = _at_delimiters(text, span, settings)
    else:
        finders = (prose.sentences, prose.closed_lines) if is_document else (prose.lines,)
        marked = sorted({*paragraphs}.union(*(finder(text, *span) for finder in finders)))
        found = [
            seam
            for seam in _with_parts(text, span, marked)
            if text[seam - 1] != "\n" or not fault(seam)
        ]
    return _without_short(found, span, settings.min_characters_per_sentence, paragraphs)


def follows_delimiters(settings: SemanticSettings) -> bool:
    return settings.delimiters is not None or settings.include_delimiter == "next"


def _at_delimiters(text: str, span: tuple[int, int], settings: SemanticSettings) -> list[int]:
    """A run of delimiters counts as one."""
    delimiters = sorted(settings.delimiters or _PLAIN_DELIMITERS, key=len, reverse=True)
    spelled = (re.escape(one).replace("\\\n", "\r?\n") for one in delimiters)
    matches = re.compile(f"(?:{'|'.join(spelled)})++").finditer(text, *span)
    seams = map(re.Match.end if settings.include_delimiter == "prev" else re.Match.start, matches)
    return [seam for seam in seams if span[0] < seam < span[1]]


def _with_parts(
    text: str,
    span: tuple[int, int],
    seams: Sequence[int],
    finders: Sequence[prose.Finder] = (prose.sentences, prose.lines, prose.words),
) -> Iterator[int]:
    for start, end in pairwise((span[0], *seams, span[1])):
        if end - start > _LONGEST and finders:
            inner = finders[0](text, start, end)
            if finders[0] is prose.words:
                inner = _without_short(inner, (start, end), _PART, ())
            yield from _with_parts(text, (start, end), inner, finders[1:])
        if end < span[1]:
            yield end


def _without_short(
    seams: Sequence[int], span: tuple[int, int], least: int, paragraphs: Collection[int]
) -> list[int]:
    """A short piece joins the next, unless it is the end of a paragraph or of the text."""
    kept = [span[0]]
    for seam in seams:
        if seam - kept[-1] >= least:
            kept.append(seam)
        elif seam in paragraphs and len(kept) > 1 and kept[-1] not in paragraphs:
            kept[-1] = seam
    if span[1] - kept[-1] < least:
        kept.pop()
    return kept[1:]
