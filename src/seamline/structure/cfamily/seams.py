"""Seams inside a long leaf: between statements, then between the rows of a table."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from seamline.records import Unit
from seamline.structure.base import Structure
from seamline.structure.cfamily.lexing import Lexed
from seamline.structure.cfamily.statements import OLD_DECLARATIONS

# Group 1 ends at the seam. The match itself ends there too, and looks on to the next code.
_AT_LINE_END = re.compile(r"[;},#][ \t\r\v]*+\n(?:[ \t\r\f]*+\n)*+(?=\s*+(\}\s*+\w*+|\w++|.))")
_WITHIN_LINE = re.compile(r"[;},][ \t]*+(?=\s*+(\}\s*+\w*+|\w++|.))")
_CONDITIONAL = re.compile(r"#[ \t]*+(?:if|el|region)")
_CLOSING_DIRECTIVE = re.compile(r"#[ \t]*+end")
_CONTINUATIONS = ("else", "catch", "finally")
_DEEPEST = 24  # each level costs the fitter a pass, so deeper ones are left to its line cuts
_LEVEL = 4  # ranks per level of nesting, which leaves room for `case` and `else` between them
_AFTER_ALL_STATEMENTS = _LEVEL * (_DEEPEST + 2)


class _Ranked(NamedTuple):
    """The seams of `start:end` with their ranks. The lowest rank is the strongest."""

    start: int
    end: int
    offsets: list[int]
    ranks: list[int]


class CFamilyStructure(Structure):
    """Units of C-family code, from any engine, with the seams that the scanner sees in them."""

    def __init__(self, units: Sequence[Unit], lexed: Lexed) -> None:
        super().__init__(units)
        self._lexed = lexed
        self._latest: dict[re.Pattern[str], _Ranked] = {}

    def seams(self, start: int, end: int) -> Sequence[int]:
        text = self._lexed.text
        line_end = text.find("\n", start, end)
        is_one_line = line_end < 0 or line_end >= self._lexed.code_end(start, end) > start
        pattern = _WITHIN_LINE if is_one_line else _AT_LINE_END
        ranked = self._latest.get(pattern)
        # The fitter asks about a leaf and then about its parts, so one ranking serves them all.
        if ranked is None or start < ranked.start or end > ranked.end:
            ranked = self._latest[pattern] = self._rank(pattern, start, end)
        low, high = bisect_right(ranked.offsets, start), bisect_left(ranked.offsets, end)
        ranks = ranked.ranks[low:high]
        strongest = min(ranks, default=0)
        offsets = ranked.offsets[low:high]
        return [offset for offset, rank in zip(offsets, ranks, strict=True) if rank == strongest]

    def _rank(self, pattern: re.Pattern[str], start: int, end: int) -> _Ranked:
        code = self._lexed.code
        ranked = _Ranked(start, end, [], [])
        body = code.find("{", start, end)
        braces = parens = 0
        counted = start
        in_loop_head = False
        for match in pattern.finditer(code, start, end):
            mark, following = match.start(), match[1]
            passed = code[counted : mark + 1]
            counted = mark + 1
            if "{" in passed or "}" in passed:
                braces = max(0, braces + passed.count("{") - passed.count("}"))
            parens = max(0, parens + passed.count("(") - passed.count(")"))
            in_loop_head = parens > 0 and (in_loop_head or "for" in _last_words(passed))
            if braces + parens > _DEEPEST or following in (")", ";", ",", "]"):
                continue
            rank = _LEVEL * (braces + parens)
            if following[0] == "}":
                if not following.endswith(_CONTINUATIONS) or "\n" in following:
                    continue
                rank -= 2
            elif following in _CONTINUATIONS:
                rank += 2
            elif following in ("case", "default"):
                rank -= 1
            if code[mark] == ",":
                if mark < body or (body >= 0 and not braces):
                    continue  # parameters or a constructor's initialisers: still the head
                if code[mark - 1] != "}":
                    rank += _AFTER_ALL_STATEMENTS
            elif not braces and body >= 0 and OLD_DECLARATIONS.match(code, mark + 1, end):
                continue
            elif code[mark] == "#" and not self._ends_an_item(passed, mark, following):
                continue
            elif in_loop_head:
                continue
            if following == "#" and _CLOSING_DIRECTIVE.match(self._lexed.text, match.start(1)):
                continue
            ranked.offsets.append(match.end())
            ranked.ranks.append(rank)
        return ranked

    def _ends_an_item(self, passed: str, last: int, following: str) -> bool:
        """Whether the directive that ends at `last` lies between statements, and opens nothing."""
        before = passed.rstrip("#")
        start = last + 1 - (len(passed) - len(before))
        if before.strip() or following == "{":
            return False
        return _CONDITIONAL.match(self._lexed.text, start) is None


def _last_words(code: str) -> list[str]:
    """The words after the last `{`."""
    return code.rpartition("{")[2].replace("(", " ").split()
