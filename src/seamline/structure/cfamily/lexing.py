"""Mask what is not code, so that every later step can trust each brace and semicolon it sees.

The mask has the text's own offsets. Each pattern here succeeds once it has started, even on an
unclosed comment or string, which is what keeps the pass linear.
"""

import re
from bisect import bisect_right
from itertools import accumulate

from seamline.lines import with_newlines

COMMENT = "\v"  # whitespace to `\s` and `str.strip`, so patterns pass over comments unasked
STRING = '"'
DIRECTIVE = "#"


def nested(opener: str, closer: str, depth: int) -> str:
    """A pattern for balanced brackets. The limit on depth bounds what failed matches cost."""
    pattern = "(?!)"
    for _ in range(depth):
        pattern = rf"\{opener}(?:[^\{opener}\{closer}]++|{pattern})*+\{closer}"
    return pattern


PARENS = nested("(", ")", 10)
BRACKETS = nested("[", "]", 3)
NAME = r"(?!\d)[\w$]++"
LINE_REST = r"[ \t\r\v]*+"
GAP = re.compile(r"\s*+")

_BLOCK_COMMENT = r"/\*[^*]*+(?:\*(?!/)[^*]*+)*+(?:\*/)?"
_LINE_COMMENT = r"//[^\n]*+(?:(?:(?<=\\)|(?<=\\\r))\n[^\n]*+)*+"
_STRING = r'"(?:[^"\\\n]++|\\\r?[\s\S]?)*+"?'
_RAW_STRING = r'"(?<=R")(?<![^\W8LuU]R")(?P<tag>[^\s()\\"]{0,16})\([\s\S]*?(?:\)(?P=tag)"|\Z)'
# Short, because an apostrophe in the prose of an `#if 0` must not swallow its line.
_CHARACTER_REST = r"(?:[^'\\\n]|\\.){1,12}+'"
_NO_DIGIT_SEPARATOR = r"(?:(?<![0-9A-Fa-f]')|(?<=u8')|(?<=case')|(?!\w))"
_CHARACTER = f"'{_NO_DIGIT_SEPARATOR}{_CHARACTER_REST}"
# A generated table may hold millions, and one match for a run of them is much quicker.
_CHARACTERS = f"{_CHARACTER}(?:,'{_CHARACTER_REST}){{0,31}}+"
_DIRECTIVE = (
    rf"""#(?:[^\n\\/"']++|\\(?:[ \t\r]*+\n)?|{_BLOCK_COMMENT}|{_LINE_COMMENT}"""
    rf"|{_STRING}|{_CHARACTER}|[/'])*+"
)
_C_NOISE = re.compile(
    "|".join((_BLOCK_COMMENT, _LINE_COMMENT, _RAW_STRING, _STRING, _CHARACTERS, _DIRECTIVE))
)


def _csharp_noise() -> re.Pattern[str]:
    verbatim = r'"(?<=@")(?:[^"]++|"")*+"?'
    character = f"'{_CHARACTER_REST}"
    hole, interpolated = "(?!)", "(?!)"
    for _ in range(3):  # a hole holds code, which may hold interpolated strings again
        strings = f"{interpolated}|{verbatim}|{_STRING}|{character}"
        hole = rf"""\{{(?:[^{{}}"'\n]++|{strings}|'|{hole})*+\}}?"""
        interpolated = (
            rf'"(?:(?<=\$@")|(?<=@\$"))(?:[^"{{]++|""|\{{\{{|{hole})*+"?'
            rf'|"(?<=\$")(?:[^"{{\\\n]++|\\.?|\{{\{{|{hole})*+"?'
        )
    raw = r'"(?<!@")(?<!@\$")(?P<quotes>"{2,16}+)[\s\S]*?(?:"(?P=quotes)|\Z)'
    return re.compile(
        f"{_BLOCK_COMMENT}|//.*+|{raw}|{interpolated}|{verbatim}|{_STRING}|{character}|#.*+"
    )


_CSHARP_NOISE = _csharp_noise()
_FILLERS = {"/": COMMENT, '"': STRING, "'": STRING, "#": DIRECTIVE}


def _filler(match: re.Match[str]) -> str:
    noise = match[0]
    return _FILLERS[noise[0]] * len(noise)


class Lexed:
    """A text, and its `code`: the same with each comment, literal and directive filled in."""

    def __init__(self, text: str, language: str) -> None:
        text = with_newlines(text).replace(COMMENT, " ")
        self.text = " " + text[1:] if text.startswith("\ufeff") else text
        self.csharp = language == "csharp"
        if self.csharp:  # where `@class` is a name like any other
            self.code = _CSHARP_NOISE.sub(_filler, self.text).replace("@", "$")
        else:
            self.code = _C_NOISE.sub(_filler, self.text)
        # Line n is text[line_starts[n - 1]:line_starts[n]].
        self.line_starts = [0, *accumulate([size + 1 for size in map(len, text.split("\n"))])]
        self.line_starts[-1] = len(text)
        self._indents: dict[int, tuple[int, int]] = {}

    def line_at(self, offset: int) -> int:
        """The line, from 1, of the character at `offset`."""
        return bisect_right(self.line_starts, offset)

    def next_code(self, offset: int) -> int:
        """The first offset from `offset` on that is neither whitespace nor comment."""
        gap = GAP.match(self.code, offset)
        return gap.end() if gap else offset

    def code_end(self, start: int, end: int) -> int:
        """`end`, moved back over whitespace and comments."""
        return start + len(self.code[start:end].rstrip())

    def indent_at(self, offset: int) -> int:
        """The width of the indentation of the line that holds `offset`."""
        return self._indentation(offset)[0]

    def starts_line(self, offset: int) -> bool:
        """Whether only whitespace and comments precede `offset` on its line."""
        return self._indentation(offset)[1] >= offset

    def _indentation(self, offset: int) -> tuple[int, int]:
        line = self.line_at(offset)
        if line not in self._indents:
            start = self.line_starts[line - 1]
            margin = self.text[start : skip(_MARGIN, self.text, start)]
            self._indents[line] = len(margin.expandtabs()), skip(_LINE_REST, self.code, start)
        return self._indents[line]


_MARGIN = re.compile(r"[ \t]*+")
_LINE_REST = re.compile(LINE_REST)


def skip(pattern: re.Pattern[str], text: str, offset: int) -> int:
    """Where `pattern` ends if it matches at `offset`, else `offset`."""
    match = pattern.match(text, offset)
    return match.end() if match else offset
