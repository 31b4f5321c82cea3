"""Seams inside a long leaf: between statements, then between the rows of a table."""

import re
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from io import BytesIO

from seamline.records import Unit
from seamline.structure.cfamily.lexer import GAP, Lexed
from seamline.structure.cfamily.statements import OLD_DECLARATIONS
from seamline.structure.units import Structure

# A match runs from the last character of a statement or row to the seam. Group 1 is the next code.
_NEXT_CODE = rf"(?={GAP}(\}}\s*+\w*+|\w++|.))"
_AT_LINE_END = re.compile(rf"[;}},#][ \t\r\v]*+(?=\n)(?>[ \t\r\f\n]*\n){_NEXT_CODE}")
_WITHIN_LINE = re.compile(rf"[;}},][ \t]*+{_NEXT_CODE}")
# Numbers go sixteen at a time: a seam at each comma would cost more than it could gain.
_PART_OF_LINE = re.compile(r"[^;},]*+(?:[;},](?:(?<=,) ?-?\d[\w.]{0,18}+,){0,15}+)?")
_CONDITIONAL = re.compile(r"#[ \t]*+(?:if|el|region)")
_CLOSING_DIRECTIVE = re.compile(r"#[ \t]*+end")
_CONTINUATIONS = ("else", "catch", "finally")
_NO_START = (")", ";", ",", "]")
_TELLING = frozenset((*_CONTINUATIONS, *_NO_START, "#", "case", "default"))
_TOO_DEEP = 25  # each level costs the fitter a pass, so the rest are left to its line cuts
_LEVEL = 4  # ranks per level of nesting, which leaves room for `case` and `else` between them
_STRONGEST_SHIFT = -2
_AFTER_ALL_STATEMENTS = _LEVEL * (_TOO_DEEP + 1)
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"(){}\n"))


class CFamilyStructure(Structure):
    """Units of C-family code, from any engine, with the seams that the scanner sees in them."""

    def __init__(self, units: Sequence[Unit], lexed: Lexed) -> None:
        super().__init__(units)
        self._lexed = lexed
        self._latest: dict[re.Pattern[str], _Marks] = {}

    def seams(self, start: int, end: int) -> Sequence[int]:
        text = self._lexed.text
        line_end = text.find("\n", start, end)
        is_one_line = line_end < 0 or line_end >= self._lexed.code_end(start, end) > start
        pattern = _WITHIN_LINE if is_one_line else _AT_LINE_END
        marks = self._latest.get(pattern)
        # The fitter asks about a leaf and then about its parts, so one reading serves them all.
        if marks is None or start < marks.start or end > marks.end:
            marks = self._latest[pattern] = _Marks(self._lexed, pattern, start, end)
        return marks.strongest_seams(start, end)


class _Marks:
    """The characters of `start:end` that may end a statement or row, with how deep each lies.

    Depth is most of a seam's rank, so only the shallowest marks are looked at more closely.
    """

    def __init__(self, lexed: Lexed, pattern: re.Pattern[str], start: int, end: int) -> None:
        self.start = start
        self.end = end
        self._lexed = lexed
        self._pattern = pattern
        self._offsets = array("q", [start - 1])  # no mark, but the first has one before it this way
        self._depths = bytearray([_TOO_DEEP])
        self._find()

    def strongest_seams(self, start: int, end: int) -> list[int]:
        """The seams of the lowest rank strictly inside `start:end`."""
        code, offsets, depths = self._lexed.code, self._offsets, self._depths
        before, stop = bisect_left(offsets, start) - 2, bisect_left(offsets, end)
        seams: dict[int, list[int]] = defaultdict(list)  # by rank
        for depth in range(_TOO_DEEP):
            if seams and min(seams) < _LEVEL * depth + _STRONGEST_SHIFT:
                break
            index = before
            while (index := depths.find(depth, index + 1, stop)) >= 0:
                match = self._pattern.match(code, offsets[index], self.end)
                if match and start < (seam := match.end()) < end:
                    shift = self._shift(offsets[index - 1], offsets[index], match)
                    if shift is not None:
                        seams[_LEVEL * depth + shift].append(seam)
        return sorted(seams[min(seams)]) if seams else []

    def _find(self) -> None:
        code, offsets, depths = self._lexed.code, self._offsets, self._depths
        has_body = code.find("{", self.start, self.end) >= 0
        braces = parens = 0
        position = self.start
        in_loop_head = False
        added = int(self._pattern is _WITHIN_LINE)  # the line end that `_lines` adds
        for line, brackets in self._lines():
            if not brackets:
                pass
            elif brackets == b"{":
                braces += 1
            elif brackets == b"}":
                braces -= 1
            else:
                braces += brackets.count(b"{") - brackets.count(b"}")
                parens += brackets.count(b"(") - brackets.count(b")")
            bare = line.rstrip(b" \t\r\v\n")
            if bare and bare[-1] in b";},#":
                mark = position + len(bare) - 1
                if parens <= 0:
                    parens, in_loop_head = 0, False
                elif not in_loop_head:
                    in_loop_head = _opens_loop(code[offsets[-1] + 1 : mark + 1])
                in_head = in_loop_head
                if braces <= 0:
                    braces, in_head = 0, in_head or (has_body and self._is_in_head(mark))
                depth = braces + parens
                offsets.append(mark)
                depths.append(_TOO_DEEP if in_head or depth > _TOO_DEEP else depth)
            position += len(line) - added

    def _lines(self) -> Iterable[tuple[bytes, bytes]]:
        """Each line of code with its brackets. A single line is broken after each mark."""
        code = self._lexed.code[self.start : self.end]
        if self._pattern is _WITHIN_LINE:
            code = "\n".join(_PART_OF_LINE.findall(code))
        data = code.encode("ascii", "replace")  # a byte for each character
        brackets = data.translate(None, _ALL_BUT_BRACKETS)
        brackets = brackets.replace(b"()", b"").replace(b"()", b"")  # most lines then have none
        return zip(BytesIO(data), brackets.split(b"\n"), strict=False)

    def _is_in_head(self, mark: int) -> bool:
        """Outside all braces: parameters, a constructor's initialisers, K&R declarations."""
        code = self._lexed.code
        return code[mark] == "," or OLD_DECLARATIONS.match(code, mark + 1, self.end) is not None

    def _shift(self, previous: int, mark: int, match: re.Match[str]) -> int | None:
        """How much weaker than its depth the seam after `mark` is; None if there is no seam."""
        code = self._lexed.code
        character, following = code[mark], match[1]
        if character == ";" and following not in _TELLING and following[0] != "}":
            return 0
        if following in _NO_START:
            return None
        if following == "#" and _CLOSING_DIRECTIVE.match(self._lexed.text, match.start(1)):
            return None
        if character == "#" and not self._ends_an_item(previous, mark, following):
            return None
        if following[0] == "}":
            goes_on = following.endswith(_CONTINUATIONS) and "\n" not in following
            return _STRONGEST_SHIFT if goes_on else None
        if character == ",":
            return 0 if mark - 1 > previous and code[mark - 1] == "}" else _AFTER_ALL_STATEMENTS
        if following in _CONTINUATIONS:
            return 2
        return -1 if following in ("case", "default") else 0

    def _ends_an_item(self, previous: int, last: int, following: str) -> bool:
        """Whether the directive that ends at `last` lies between statements, and opens nothing."""
        before = self._lexed.code[previous + 1 : last].rstrip("#")
        if before.strip() or following == "{":
            return False
        return _CONDITIONAL.match(self._lexed.text, previous + 1 + len(before)) is None


def _opens_loop(code: str) -> bool:
    """Whether `for` is among the words after the last `{`."""
    return "for" in code and "for" in code.rpartition("{")[2].replace("(", " ").split()
