"""Masks what is not code, and reads the preprocessor lines.

The mask has the text's own offsets. Each pattern here succeeds once it has started, even on an
unclosed comment or string, which is what keeps the pass linear.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache

from seamline.lines import line_starts, with_newlines
from seamline.structure.comments import STRINGS, comment_pattern, string_pattern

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
GAP = r" *+\v*+\s*+"  # as `\s*+`, but a run of one character is passed several times faster
_GAP = re.compile(GAP)
_MARGIN = re.compile(r"[ \t]*+")
_LINE_REST = re.compile(LINE_REST)

_C_COMMENT = comment_pattern("c")
# A generated table may hold millions of characters, and one match for a run is much quicker.
_MORE_CHARACTERS = f"(?:,{STRINGS['short']}){{0,31}}+"
_DIRECTIVE = (
    rf"""#(?:[^\n\\/"']++|\\(?:[ \t\r]*+\n)?|{_C_COMMENT}"""
    rf"|{STRINGS['double']}|{STRINGS['character']}|[/'])*+"
)
_C_NOISE = re.compile(
    f"{_C_COMMENT}|{STRINGS['raw']}|{STRINGS['double']}|{STRINGS['character']}{_MORE_CHARACTERS}"
    f"|{_DIRECTIVE}"
)
_FILLERS = {'"': STRING, "'": STRING, "#": DIRECTIVE}  # by first character; all else is comment

_FILLED = re.compile("#++")
_PARTS = re.compile(r"#[ \t]*+(\w*+)[ \t]*+(.{0,200})")
_NEVER = re.compile(r"\(?(?:0|false)\)?\s*(?:$|/|&&)")
_ROLES = {
    **dict.fromkeys(("if", "ifdef", "ifndef", "region"), "open"),
    **dict.fromkeys(("else", "elif", "elifdef", "elifndef"), "branch"),
    **dict.fromkeys(("endif", "endregion"), "close"),
}


class Lexed:
    """A text, and its `code`: the same with each comment, literal and directive filled in."""

    def __init__(self, text: str, language: str) -> None:
        text = with_newlines(text).replace(COMMENT, " ")
        self.text = " " + text[1:] if text.startswith("\ufeff") else text
        self.csharp = language == "csharp"
        if self.csharp:  # where `@class` is a name like any other
            self.code = _csharp_noise().sub(_filler, self.text).replace("@", "$")
        else:
            self.code = _C_NOISE.sub(_filler, self.text)
        # Line n is text[line_starts[n - 1]:line_starts[n]].
        self.line_starts = line_starts(text)
        self._indents: dict[int, tuple[int, int]] = {}

    def line_at(self, offset: int) -> int:
        """The line, from 1, of the character at `offset`."""
        return bisect_right(self.line_starts, offset)

    def next_code(self, offset: int) -> int:
        """The first offset from `offset` on that is neither whitespace nor comment."""
        gap = _GAP.match(self.code, offset)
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


@cache
def _csharp_noise() -> re.Pattern[str]:
    """What the mask hides in C#. It is slow to compile, and most runs do without it."""
    return re.compile(f"{comment_pattern('csharp')}|{string_pattern('csharp')}|#.*+")


def _filler(match: re.Match[str]) -> str:
    noise = match[0]
    return _FILLERS.get(noise[0], COMMENT) * len(noise)


def skip(pattern: re.Pattern[str], text: str, offset: int) -> int:
    """Where `pattern` ends if it matches at `offset`, else `offset`."""
    match = pattern.match(text, offset)
    return match.end() if match else offset


@dataclass(slots=True)
class Block:
    """All from an `#if` to its `#endif`, or from a `#region` to its `#endregion`."""

    start: int
    end: int
    is_region: bool
    has_branches: bool = False


@dataclass(slots=True)
class Directive:
    """One preprocessor line, with its continuations.

    `role` is "open", "branch" or "close" for the lines of a `block`, else "". The text that an
    opening or branching line governs runs to `branch_end`.
    """

    start: int
    end: int
    word: str
    argument: str
    role: str = ""
    block: Block | None = None
    branch_end: int = 0

    @property
    def is_dead(self) -> bool:
        """Whether no compiler reads the branch, so that it may hold anything."""
        return self.word in ("if", "elif") and _NEVER.match(self.argument) is not None


def read_directives(lexed: Lexed) -> dict[int, Directive]:
    """The directives by their start. A block that is never closed runs to the end of the text."""
    text, code = lexed.text, lexed.code
    directives = {}
    conditionals: list[Directive] = []
    regions: list[Directive] = []
    end = 0
    while (start := code.find(DIRECTIVE, end)) >= 0:
        end = skip(_FILLED, code, start)
        parts = _PARTS.match(text, start, end)
        assert parts
        directive = directives[start] = Directive(start, end, parts[1], parts[2])
        role = _ROLES.get(directive.word)
        if role is None or not lexed.starts_line(start):
            continue
        is_region = directive.word.endswith("region")
        unclosed = regions if is_region else conditionals
        if role == "open":
            directive.block = Block(start, len(text), is_region)
        elif unclosed:
            previous = unclosed.pop()
            previous.branch_end = start
            directive.block = previous.block
        if directive.block is None:
            continue
        directive.role = role
        if role == "close":
            directive.block.end = end
        else:
            directive.block.has_branches |= role == "branch"
            directive.branch_end = len(text)
            unclosed.append(directive)
    return directives
