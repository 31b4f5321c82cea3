"""Reads the start of a unit: its comment, its decorators, and its signature or heading.

It serves `symbols`, which is what other packages ask.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from seamline.deferred import lazy
from seamline.lines import with_newlines
from seamline.records import Unit
from seamline.structure.comments import (
    COMMENT_OR_STRING_IN_A_HEAD,
    comment_end,
    read_comment,
    read_docstring,
)
from seamline.structure.units import MAX_NAME, one_line, trim_start

PROSE_CATEGORIES = ("section", "text")
_WINDOW = 20_000  # how much of a unit is read: the cost must not grow with its size
_MAX_HEAD_LINES = 40

_PHONY = lazy(r"\s*+\.PHONY\b[^\n]*+")
_DECORATOR = lazy(
    r"""\s*+(?:@(?!(?:interface|implementation|protocol|class|end|import|synthesize
        |property(?![ \t\r]*+[\n\#])
        |dynamic|media|supports|keyframes|font-face|layer|charset|container|page)\b)[\w.:]++
    |\#(?=\[)|(?=\[\[?[A-Za-z]))""",
    re.X,
)
_TOKEN = lazy(COMMENT_OR_STRING_IN_A_HEAD + r"|[][(){}\n]")
_XML_DOC_TAG = lazy(r"</?(?:summary|remarks|para)>")
_STATEMENT_END = lazy(r";.*\n")
_BLOCK_OPENING = lazy(r"(?:(?<=\) )|(?<=\))|(?<==> ))\{")
_ADORNMENT = lazy(r"([^\w\s])\1++\s*+$")


class Head(NamedTuple):
    """A unit's signature or heading on one line, and its offsets."""

    line: str
    start: int
    end: int
    comments: Sequence[int] = ()  # where each above it is read from, counted from the unit's start


def read_head(text: str, unit: Unit) -> Head:
    """The head comes after the unit's comment and decorators. A comment has an empty one."""
    window = _window(text, unit)
    if unit.category in PROSE_CATEGORIES:
        return _heading(window, unit)
    comments, start = _skip_lead(window, 0)
    start = trim_start(window, start, len(window))
    if unit.category == "comment":
        line, end = "", start
    elif unit.category in ("variable", "include"):
        line = window[start:].partition("\n")[0]
        end = start + len(line)
    else:
        line, end = _signature(window, start)
        if _is_variable_above(line, unit) and (later := _past_variables(window, start, unit)):
            comments, start = later[0] or comments, trim_start(window, later[1], len(window))
            line, end = _signature(window, start)
    return Head(" ".join(line.split()), unit.start + start, unit.start + end, comments)


def read_description(text: str, unit: Unit, head: Head) -> str:
    """The unit's docstring or, failing that, the comment above it, without the markers."""
    if unit.category in PROSE_CATEGORIES:
        return ""
    window, comments = _window(text, unit), None
    if unit.category == "comment" or one_line(head.line).endswith(":"):
        comments = read_docstring(window, head.end - unit.start)
    comments = comments or [line for at in head.comments for line in read_comment(window, at)]
    lines = (_XML_DOC_TAG.sub("", line).strip() for line in comments)
    return "\n".join(line for line in lines if not _ADORNMENT.match(line)).strip()


def _window(text: str, unit: Unit) -> str:
    return with_newlines(text[unit.start : min(unit.end, unit.start + _WINDOW)])


def _heading(window: str, unit: Unit) -> Head:
    """The line that holds the name: a heading, key or tag, past any overline, label or comment."""
    written = window.split("\n", _MAX_HEAD_LINES)[:_MAX_HEAD_LINES]
    lines = [one_line(line) for line in written]
    word = unit.name.rpartition("#")[2][: MAX_NAME // 4] or unit.name
    named = [number for number, line in enumerate(lines) if line and word in line]
    if not named:
        return Head(unit.name, unit.start, unit.start)
    exact = (n for n in named if not word or not lines[n].partition(word)[2].strip()[:1].isalnum())
    number = next(exact, named[0])
    start = unit.start + sum(len(line) + 1 for line in written[:number])
    return Head(lines[number], start, start + len(written[number]))


def _is_variable_above(signature: str, unit: Unit) -> bool:
    """A C function's unit may open with the variables that only it uses."""
    if unit.category != "function" or not unit.name:
        return False
    return one_line(signature).endswith((";", "=")) and not _declares(signature, unit)


def _past_variables(window: str, offset: int, function: Unit) -> tuple[list[int], int] | None:
    """The offsets of the comments right above the function itself, and where it starts."""
    for _ in range(_MAX_HEAD_LINES - 1):
        if not (stop := _STATEMENT_END.search(window, offset)):
            break
        comments, offset = _skip_lead(window, stop.end())
        if _declares(_signature(window, offset)[0], function):
            return comments, offset
    return None


def _declares(signature: str, function: Unit) -> bool:
    line = one_line(signature)
    return function.name.rpartition(".")[2] in line and "(" in line


def _skip_lead(window: str, offset: int) -> tuple[list[int], int]:
    """Pass over comments and decorators. Gives the comments' offsets, and where the rest starts."""
    comments: list[int] = []
    while True:
        if end := comment_end(window, offset):
            comments.append(offset)
            offset = end
        elif phony := _PHONY.match(window, offset):
            offset = phony.end()
        elif decorator := _DECORATOR.match(window, offset):
            end = decorator.end()
            if window.startswith(("(", "["), end):
                end = _closing(window, end)
            if end == offset or not window[end:].strip():
                return comments, offset
            offset = end
        else:
            return comments, offset


def _closing(window: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(window, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if not depth:
            return token.end()
    return len(window)


def _signature(window: str, start: int) -> tuple[str, int]:
    """The text up to the body, and where it ends."""
    start = len(window) - len(window[start:].lstrip())
    parts: list[str] = []
    depth = 0
    end = len(window)
    for token in _TOKEN.finditer(window, start):
        mark = token[0]
        if mark.startswith(("/", "#")):
            parts.append(window[start : token.start()])
            start = token.end()
        elif (
            depth <= 0 and (mark == "{" or (mark == "\n" and not _goes_on(window, start, token)))
        ) or (mark == "{" and _BLOCK_OPENING.match(window, token.start())):
            end = token.start()
            break
        else:
            depth += (mark in "([{") - (mark in ")]}")
    joined = " ".join("".join([*parts, window[start:end]]).split())
    joined = joined.replace("( ", "(").replace(", )", ")").replace(" )", ")")
    return joined, end


def _goes_on(window: str, start: int, newline: re.Match[str]) -> bool:
    """Whether a head goes on past this line: after a comma, a template line or a return type."""
    line = window[max(start, window.rfind("\n", 0, newline.start())) : newline.start()].strip()
    if line.endswith((",", "\\")) or (line.startswith("template") and line.endswith(">")):
        return True
    is_type = re.fullmatch(r"[\w *&:<>]++", line) and not line.endswith(":")
    return bool(is_type and re.match(r"[\w:~*]++ ?\(", window[newline.end() : newline.end() + 200]))
