"""Seams between the statements of a Python function, which indentation shows without a tree.

Parsing the functions that are too large would take longer than outlining the whole file. So this
gives the seams that `SeamFinder` would, where they are plain, and leaves the rest to it.
"""

import re
from bisect import bisect_left
from functools import cache
from itertools import pairwise

from seamline.structure import prose
from seamline.structure.comments import line_markers, line_pattern
from seamline.structure.grammars.respelling import LONG_RUN
from seamline.structure.units import WEAKEST, trim_end, trim_start


def passing(stops: str, steps: str) -> str:
    """A pattern for text up to the first of the ASCII `stops` at which none of `steps` matches.

    It lists the characters that go on, since `re` tests those faster than a negated set.
    """
    edges = pairwise((-1, *sorted(map(ord, stops)), 256))
    ranges = (rf"\x{low + 1:02x}-\x{high - 1:02x}" for low, high in edges if high - low > 1)
    plain = f"[{''.join(ranges)}]*+"
    return rf"{plain}(?:(?:{steps}|[^\x00-\xff]++){plain})*+"


def _string(quote: str) -> str:
    """In a long string, a search for the quote alone does until one of them follows a backslash."""
    triple, lone = 3 * quote, f"{quote}(?!{2 * quote})"
    long = rf"(?:[^{quote}]++(?<!\\)|{lone})*+(?:[^{quote}\\]++|\\(?s:.)|{lone})*+"
    short = rf"[^{quote}\\\n]*+(?:\\\r?(?s:.)[^{quote}\\\n]*+)*+"
    return f"{triple}{long}{triple}|{quote}{short}{quote}?"


(HASH,) = line_markers("python")
COMMENT = line_pattern("python")
# What may hide a bracket or a line end, and the characters that start it.
ATOM = "|".join((_string('"'), _string("'"), COMMENT, r"\\\r?(?s:.)?"))
ATOM_STARTS = f"\"'{HASH}\\"
LINE_END = rf"[ \t\r]*+(?:\n|{COMMENT}\n)"

_DEEPEST_BRACKETS = 6
_DEFINITION = re.compile(r"\n[ \t]*+(?:async[ \t]++)?(?:def|class)\b")
_LOOSE_COMMENT = re.compile(rf"{COMMENT}\n[ \t\r]*+\n")


@cache
def _logical_line() -> re.Pattern[str]:
    """A line as Python reads it, with the comments, blank lines and decorators above it.

    Where there is none, it matches the rest of the text.
    """
    stops, brackets = ATOM_STARTS + "()[]{}", "(?!)"
    for _ in range(_DEEPEST_BRACKETS):
        brackets = rf"[(\[{{]{passing(stops, f'{brackets}|{ATOM}')}[)\]}}]"
    code = r"(?=.)" + passing(stops + "\n", f"{brackets}|{ATOM}")
    return re.compile(
        rf"(?:{LINE_END})*+(?P<indent>[ \t]*+)(?:@{code}\n(?:{LINE_END})*+[ \t]*+)*+"
        rf"(?P<code>(?P<clause>(?:else|elif|except|finally)\b)?{code})(?:\n|\Z)|(?s:.++)"
    )


class Statements:
    """The logical lines of a function's text, up to the first whose brackets do not close."""

    def __init__(self, text: str) -> None:
        self._text = text
        lines = self._lines = list(_logical_line().finditer(text))
        if lines and not lines[-1].lastgroup:
            lines.pop()
        indents = self._indents = [len(line["indent"]) for line in lines]
        self._ranks = [  # of the seam above each line
            WEAKEST if indent > above else 2 * indent + bool(line["clause"])
            for line, indent, above in zip(lines, indents, [-1, *indents], strict=False)
        ]
        self._ends = list(map(re.Match.end, lines))

    def seams(self, start: int, end: int) -> list[int]:
        """The seams between the outermost statements or clauses; none if only a tree can tell."""
        text, lines = self._text, self._lines
        low = trim_start(text, start, end)
        high = trim_end(text, low, end)
        first, last = bisect_left(self._ends, low + 1), bisect_left(self._ends, high)
        if first >= last or last == len(lines) or low > lines[first].start("code"):
            return []
        best = min(self._ranks[first + 1 : last + 1])
        if best >= WEAKEST or high < lines[last].start("code"):
            return []
        seams: list[int] = []
        for index in range(first + 1, last + 1):
            if self._ranks[index] == best:
                above, line_start = lines[index].start(), lines[index].start("indent")
                if text.count("\n", above, line_start) > LONG_RUN:
                    return []  # the grammar is given such comments as one
                has_comment = text.find(HASH, above, line_start) >= 0
                seams += self._among_comments(index) if has_comment else [line_start]
        opening = next(
            index for index in range(first, last + 1) if self._indents[index] >= best // 2
        )
        body = lines[opening].start("indent")
        largest = max(stop - begin for begin, stop in pairwise((low, *seams, high)))
        is_lopsided = 2 * (body - low) > high - low or 16 * largest > 15 * (high - low)
        has_more_seams = _LOOSE_COMMENT.search(text, low, body) or _DEFINITION.search(
            text, lines[first].start("code"), body
        )
        return [] if is_lopsided or has_more_seams else seams

    def _among_comments(self, index: int) -> list[int]:
        """The seams above a line's comments, and at each blank line among them."""
        text, line = self._text, self._lines[index]
        start, margin = line.span("indent")
        may_close_block = self._indents[index - 1] > margin - start
        later = prose.lines(text, line.start(), start) if may_close_block else ()
        for above in (line.start(), *later):
            first = trim_start(text, above, margin)
            above = text.rfind("\n", 0, first) + 1
            if not (may_close_block and first - above > margin - start):
                return [above, *prose.paragraphs(text, above, start + 1)]
        return [start]
