"""Code without a grammar, cut by indentation and blank lines. Names are a best effort."""

import re
from collections.abc import Iterator

from seamline.lines import with_newlines
from seamline.records import Source
from seamline.structure.base import SeamedStructure, Structure
from seamline.structure.grouping import COMMENT, LOOSE, PREFIX, SOLID, Item, build_units
from seamline.structure.guessing import CONTAINERS, guess

_MAX_DEPTH = 32  # each level reads its lines again
_MAX_INDENT = 128  # deeper seams are of one level, for the same reason
_CODE = -1
_CONTINUATION = -2

_LINE = re.compile(r"^([^\S\n]*+)\S.*", re.M)
_ROLE = re.compile(
    r"""(?P<block>/\*|\{-(?!\#)|\(\*(?!\))|<!--|<\#|\#=(?!=)|\#\||--\[\[|=(?:pod|head\d|begin|item|over)\b)
    |(?P<comment>//|--(?![a-zA-Z>])|;|%(?![\w.:{(])|(?i:rem|dnl)\s|!\s|'\s
        |\#(?!\[|(?:include|import|define|undef|ifn?def|if|elif|else|endif|pragma)\b))
    |(?P<prefix>@(?!end\b|interface\b|implementation\b|protocol\b|property\b|echo\b)
        [\w.]++(?:\(.*|\s*$)|@(?:doc|spec|impl)\b|\#\[|template\s*<[^{;]*+$)
    |(?P<continuation>[)\]}|,]|\{\s*$|@end\b|(?:public|private|protected):|where\b|deriving\b
        |(?:implements|extends|throws)\ [A-Z]
        |(?i:end(?:if|for|foreach|while|function|macro|ef|module|case)?|fi|done|esac|then|begin
        |else|elif|elsif|elseif|except|finally|catch|rescue|ensure)\b(?![-.\w]|\s*(?:=|::)))""",
    re.X,
)
_BLOCK_ENDS = {
    "/*": "*/", "{-": "-}", "(*": "*)", "<!--": "-->", "<#": "#>", "#=": "=#", "#|": "|#",
    "--[[": "]]",
}  # fmt: skip
_LONG_STRING = re.compile(r"\"\"\"|'''|<<[-~]?[\"']?([A-Z_]{2,40})\b")
_MAX_BLOCK = 100_000  # a comment or string not closed within this many characters was none
_ROLES = {"block": COMMENT, "comment": COMMENT, "prefix": PREFIX, "continuation": _CONTINUATION}


def parse(source: Source) -> Structure:
    """The structure of any code, from its layout alone."""
    text = with_newlines(source.text)
    top = items(text, 0, len(text), source.language)
    units = build_units(text, top, lambda body: (items(text, *body), body[0] - 1))
    return SeamedStructure(units, lambda start, end: seams(text, start, end))


def items(text: str, start: int, end: int, language: str, depth: int = 0) -> Iterator[Item]:
    """The items of `start:end`: each line that is not indented, with those that are."""
    held: Item | None = None
    for block in _blocks(text, start, end):
        item = _item(text, block, language, depth)
        if held and item[3] and item[3] == held[3] and item[2] == held[2] == "function":
            held = (held[0], item[1], "function", item[3], SOLID, None)  # one more clause
            continue
        if held:
            yield held
        held = item
    if held:
        yield held


def seams(text: str, start: int, end: int) -> list[int]:
    """The starts of the least indented statements, and of those the ones after a blank line."""
    best: list[int] = []
    best_rank = (len(text), True)
    above = -1  # the indentation of the code line before
    lead, lead_touches, decorated = -1, False, False
    edge = start
    for line_start, first, line_end, role in _lines(text, start, end):
        touches = line_start - edge < 2
        edge = line_end
        if lead < 0 or not (touches or decorated):
            lead, lead_touches = line_start, touches
        if role in (COMMENT, PREFIX):
            decorated = decorated or role == PREFIX
            continue
        indent = first - line_start
        if role == _CODE and indent <= above:
            rank = (min(indent, _MAX_INDENT), lead_touches)
            if rank < best_rank:
                best, best_rank = [], rank
            if rank == best_rank:
                best.append(lead)
        above = -1 if text[first:line_end].rstrip() == "{" else indent
        lead, decorated = -1, False
    return best


def _lines(text: str, start: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Start, first character, end and role of each line; a long comment or string is one line."""
    unclosed: dict[str, int] = {}

    def line_end_after(closer: str, offset: int, default: int) -> int:
        reach = min(end, offset + _MAX_BLOCK)
        found = text.find(closer, max(offset, unclosed.get(closer, 0)), reach)
        if found < 0:
            unclosed[closer] = reach - len(closer)
            return default
        newline = text.find("\n", found + len(closer), end)
        return end if newline < 0 else newline

    while line := _LINE.search(text, start, end):
        first, start = line.end(1), line.end()
        marker = _ROLE.match(text, first, start)
        role = _ROLES[marker.lastgroup or ""] if marker else _CODE
        if marker and marker.lastgroup == "block":
            start = line_end_after(_BLOCK_ENDS.get(marker[0], "\n=cut"), marker.end(), start)
        elif role != COMMENT and (quote := _LONG_STRING.search(text, first, start)):
            if not quote[1]:
                start = line_end_after(quote[0], quote.end(), start)
            elif len(unclosed) < 16:  # every new word could cost a search to the limit
                start = line_end_after("\n" + quote[1], start, start)
        yield line.start(), first, start, role


def _blocks(text: str, start: int, end: int) -> Iterator[list[int]]:
    """Each block as its start, end and role, and the start and end of its indented lines."""
    block: list[int] = []
    comments: list[list[int]] = []  # they are the block's if it goes on after them
    level = 0
    for line_start, first, line_end, role in _lines(text, start, end):
        indent = first - line_start
        if block and (
            indent > level
            or role == _CONTINUATION
            or text.endswith(("\\", "\\\r"), block[0], block[1])
        ):
            comments.clear()
            block[1] = line_end
            if indent > level:
                block[3:] = block[3] or line_start, line_end
            elif text[first] == "{" and text.rfind("{", block[0], first) < 0:
                block[3] = 0  # what was indented so far was the head
        elif role == COMMENT:
            comments.append([first, line_end, role, 0, 0])
        else:
            if block:
                yield block
            yield from comments
            comments.clear()
            block, level = [first, line_end, role, 0, 0], indent
    if block:
        yield block
    yield from comments


def _item(text: str, block: list[int], language: str, depth: int) -> Item:
    start, end, role, inner_start, inner_end = block
    if role in (COMMENT, PREFIX):
        return start, end, "comment", "", role, None
    category, name = guess(text[start : min(end, start + 300)], language, bool(inner_start))
    if category == "comment":
        return start, end, category, "", COMMENT, None
    if not inner_start or category == "include":
        return start, end, category, name, SOLID if category == "function" else LOOSE, None
    opens = category in CONTAINERS and depth < _MAX_DEPTH
    body = (inner_start, inner_end, language, depth + 1) if opens else None
    return start, end, category, name, SOLID, body
