"""Read the preprocessor lines, and link each `#if` or `#region` to its branches and its end."""

import re
from dataclasses import dataclass

from seamline.structure.cfamily.lexing import Lexed

_FILLED = re.compile("##*+")
_PARTS = re.compile(r"#[ \t]*+(\w*+)[ \t]*+(.{0,200})")
_NEVER = re.compile(r"\(?(?:0|false)\)?\s*(?:$|/|&&)")
_ROLES = {
    **dict.fromkeys(("if", "ifdef", "ifndef", "region"), "open"),
    **dict.fromkeys(("else", "elif", "elifdef", "elifndef"), "branch"),
    **dict.fromkeys(("endif", "endregion"), "close"),
}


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
    text = lexed.text
    directives = {}
    conditionals: list[Directive] = []
    regions: list[Directive] = []
    for match in _FILLED.finditer(lexed.code):
        start, end = match.span()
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
