"""A unit's head and its comment, read from its text, so they work on any engine's units."""

import re

from seamline.lines import with_newlines
from seamline.records import Unit
from seamline.structure.spacing import MAX_NAME, one_line

_WINDOW = 20_000  # how much of a unit is read: the cost must not grow with its size
_MAX_HEAD_LINES = 40

_COMMENT = re.compile(
    r"""\s*+(?:(?P<block>/\*.*?(?:\*/|\Z)|\{-(?!\#).*?(?:-\}|\Z)|\(\*\s.*?(?:\*\)|\Z)
        |<!--.*?(?:-->|\Z)|--\[\[.*?(?:\]\]|\Z)|=(?:begin|pod|head\d)\b.*?(?:\n=(?:end|cut)|\Z))
    |(?P<line>(?://|--(?![a-z][\w-]*+:)|;|%[%\s]|\.PHONY\b
        |\#(?![\[]|!\[|(?:include|import|define|undef|if|ifn?def|pragma|region|error)\b
            |[ \t]*+(?:include[ \t]*+[<"]|(?:define|undef|ifn?def)[ \t]++[A-Z_]|if[ \t]++!?defined)
            |[\w-]++(?:\([^\n]*)?[ \t]*+\{))[^\n]*+))""",
    re.X | re.S,
)
_DECORATOR = re.compile(
    r"""\s*+(?:@(?!(?:interface|implementation|protocol|property|class|end|import|synthesize
        |dynamic|media|supports|keyframes|font-face|layer|charset|container|page)\b)[\w.:]++
    |\#(?=\[)|(?=\[\[?[A-Za-z]))""",
    re.X,
)
_TOKEN = re.compile(
    r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)?'|/\*.*?\*/|(?<!\S)(?://|\#\s).*|[][(){}\n]"""
)
_DOCSTRING = re.compile(
    r"""\s*+(?:\#[^\n]*+\s*+)*+[rRuU]?(?:(\"\"\"|''')(.*?)(?:\1|\Z)|(["'])([^\n]*?)\3\s*?$)""",
    re.S | re.M,
)
_BLOCK_MARKERS = re.compile(
    r"\A(?:/\*[*!]*+|\{-\s?\|?|\(\*+|<!--|--\[\[|=\w++)|(?:\*/|-\}|\*\)|-->|\]\]|=end|=cut)\Z"
)
_LINE_MARKER = re.compile(r"//[/!]*+|--++(?: [|^])?|[#;%]++")
_XML_DOC_TAG = re.compile(r"</?(?:summary|remarks|para)>")
_STATEMENT_END = re.compile(r";.*\n")
_BLOCK_OPENING = re.compile(r"(?:(?<=\) )|(?<=\))|(?<==> ))\{")
_ADORNMENT = re.compile(r"([^\w\s])\1++\s*+$")


def head(text: str, unit: Unit) -> str:
    """The unit's signature or heading on one line, without its comment and decorators."""
    window = _window(text, unit)
    if unit.category in ("section", "text"):
        return _heading(window, unit.name)
    if unit.category == "comment":
        return ""
    start = _lead(window, unit)[1]
    if unit.category in ("variable", "include"):
        return one_line(window[start:].lstrip().partition("\n")[0])
    return _signature(window, start)[0]


def lead_comment(text: str, unit: Unit) -> str:
    """The unit's docstring or, failing that, the comment above it, without the markers."""
    if unit.category in ("section", "text"):
        return ""
    window = _window(text, unit)
    comments, start = _lead(window, unit)
    signature, end = _signature(window, start)
    docstring = None
    if unit.category == "comment":
        docstring = _DOCSTRING.match(window, start)
    elif signature.endswith(":"):
        docstring = _DOCSTRING.match(window, end)
    if docstring:
        comments = (docstring[2] or docstring[4] or "").split("\n")
    lines = (_XML_DOC_TAG.sub("", line).strip() for line in comments)
    return "\n".join(line for line in lines if not _ADORNMENT.match(line)).strip()


def _window(text: str, unit: Unit) -> str:
    return with_newlines(text[unit.start : min(unit.end, unit.start + _WINDOW)])


def _heading(window: str, name: str) -> str:
    """The line that holds the name: a heading, key or tag, past any overline, label or comment."""
    lines = [one_line(line) for line in window.split("\n", _MAX_HEAD_LINES)[:_MAX_HEAD_LINES]]
    if not name:
        return next(filter(None, lines), "")
    word = name.rpartition("#")[2][: MAX_NAME // 4] or name
    named = [line for line in lines if word in line]
    exact = (line for line in named if not line.partition(word)[2].strip()[:1].isalnum())
    return next(filter(None, exact), named[0] if named else name)


def _lead(window: str, unit: Unit) -> tuple[list[str], int]:
    """The lines of the comments above the item, and where the item itself starts."""
    lines, start = _skip_lead(window, 0)
    if unit.category != "function" or not unit.name:
        return lines, start
    # A C function's unit may open with the variables that only it uses.
    offset, comments = start, lines
    for _ in range(_MAX_HEAD_LINES):
        signature, _ = _signature(window, offset)
        if unit.name.rpartition(".")[2] in signature and "(" in signature:
            return comments or lines, offset
        if offset == start and not signature.endswith((";", "=")):
            break
        if not (stop := _STATEMENT_END.search(window, offset)):
            break
        comments, offset = _skip_lead(window, stop.end())
    return lines, start


def _skip_lead(window: str, offset: int) -> tuple[list[str], int]:
    lines: list[str] = []
    while True:
        if comment := _COMMENT.match(window, offset):
            offset = comment.end()
            if comment["block"]:
                inner = _BLOCK_MARKERS.sub("", comment["block"]).rstrip("*")
                lines += [line.strip().lstrip("*") for line in inner.split("\n")]
            elif not comment["line"].startswith(("#!", ".")):
                lines.append(_LINE_MARKER.sub("", comment["line"], count=1))
        elif decorator := _DECORATOR.match(window, offset):
            end = decorator.end()
            if window.startswith(("(", "["), end):
                end = _closing(window, end)
            if end == offset or not window[end:].strip():
                return lines, offset
            offset = end
        else:
            return lines, offset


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
    return one_line(joined), end


def _goes_on(window: str, start: int, newline: re.Match[str]) -> bool:
    """Whether a head goes on past this line: after a comma, a template line or a return type."""
    line = window[max(start, window.rfind("\n", 0, newline.start())) : newline.start()].strip()
    if line.endswith((",", "\\")) or (line.startswith("template") and line.endswith(">")):
        return True
    is_type = re.fullmatch(r"[\w *&:<>]++", line) and not line.endswith(":")
    return bool(is_type and re.match(r"[\w:~*]++ ?\(", window[newline.end() : newline.end() + 200]))
