"""Seams of plain text, found by pattern. Each finder gives the seams strictly inside a span.

Whitespace stays with what it follows. The text must have its line ends as `lines.with_newlines`
gives them.
"""

import re
from collections.abc import Callable

Finder = Callable[[str, int, int], list[int]]

_CLOSERS = "\"'”’»)\\]」』）】》*_"
# Marks that end a sentence only before a space, and those of scripts that need none.
_SPACED_MARKS = ".!?…"
_FULL_MARKS = "。！？｡．؟۔।॥։።፧፨။។៕།"
_BLANK_LINES = r"(?:[^\S\n]*+\n)"
_SENTENCE_END = re.compile(
    rf"[{_SPACED_MARKS}{_FULL_MARKS}](?:(?<=[{_FULL_MARKS}])[{_FULL_MARKS}]*+[{_CLOSERS}]*+"
    rf"|[{_CLOSERS}]*+(?=\s))(?:{_BLANK_LINES}++|\s*+)"
)
_ABBREVIATION = re.compile(
    r"\b(?:[A-Z]|Mr|Mrs|Ms|Dr|Prof|St|Jr|Sr|vs|cf|al|Fig|Figs|Eq|No|e\.g|i\.e)\Z|(?m:^)\d+\Z"
)
_ITEM = re.compile(r"[ \t]*+(?:[-*+•]\s|[|#>\[]|\d++[-.):/])")
_ENDS_SENTENCE = re.compile(rf"[{_SPACED_MARKS}{_FULL_MARKS}][{_CLOSERS}]*\s*\Z")


def _after(pattern: str) -> Finder:
    search = re.compile(pattern).finditer

    def find(text: str, start: int, end: int) -> list[int]:
        seams = list(map(re.Match.end, search(text, start, end)))
        return seams[:-1] if seams and seams[-1] == end else seams

    return find


paragraphs = _after(rf"\n{_BLANK_LINES}++")
lines = _after(rf"\n{_BLANK_LINES}*+")
statements = _after(r"[;}][;})\],]*+\s*+")
clauses = _after(r"(?:[,;:](?=\s)|[，、；：،؛])\s*+")
words = _after(r"\s++")
# What is left to cut at in a run with no space: a URL, minified code, a path.
symbols = _after(r"[,;/&|=)\]}>]++\s*+")


def sentences(text: str, start: int, end: int) -> list[int]:
    """Sentence starts in any script, passing over initials and common abbreviations."""
    seams = []
    for match in _SENTENCE_END.finditer(text, start, end):
        mark, seam = match.span()
        if seam == end or (
            text[mark] == "." and _ABBREVIATION.search(text, max(mark - 4, 0), mark)
        ):
            continue
        seams.append(seam)
    # Lower case after a full stop is mostly an abbreviation, unless the text has no capitals.
    return [seam for seam in seams if not text[seam].islower()] or seams


def closed_lines(text: str, start: int, end: int) -> list[int]:
    """Line starts that wrapping did not make: after a sentence, or before an item of a list."""
    return [
        seam
        for seam in lines(text, start, end)
        if _ENDS_SENTENCE.search(text, max(seam - 8, start), seam) or _ITEM.match(text, seam)
    ]
