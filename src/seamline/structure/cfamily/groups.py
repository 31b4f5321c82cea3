"""Groups a container's items into units: whole lines, comments attached, runs joined."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from seamline.records import Unit
from seamline.structure.cfamily.lexer import COMMENT, STRING, Directive, Lexed
from seamline.structure.comments import (
    block_markers,
    is_doxygen,
    line_pattern,
    opener_pattern,
    points_back,
)
from seamline.structure.units import make_unit

# Categories of items that belong to their container and become no unit.
FRAME = "frame"
LABEL = "label"
_FRAMES = (FRAME, LABEL)
_NOT_DESCRIBED = (*_FRAMES, "comment")
_TAKE_NO_HANGING = (*_FRAMES, "comment", "misc")  # a macro may open what is indented below it

_NEXT_TEXT = re.compile(r"[\S\v]")
_WORD = re.compile(r"\b\w++")
_SEARCHES_BEFORE_INDEXING = 24


# Include guards.


_NOT_DEFINED = re.compile(r"!\s*+defined[\s(]*+(\w++)")
_MACRO_NAME = re.compile(r"(\w++)")
_BARE_DEFINITION = re.compile(rf"(\w++)(?:\s++(?:1|\1))?\s*+(?:$|{opener_pattern('c')})")
_HEADER_NAME = re.compile(r"_H(?:PP|XX)?_*$|INCLUDED", re.IGNORECASE)


# What a comment says.


_OPENER, _CLOSER = block_markers("c")
# Every comment is searched for these, and one pattern for them all would be several times slower.
_LICENCE_PHRASES = (
    *("spdx-", "all rights reserved", "licensed under", "permission is hereby", "free software"),
    *("redistribution and use", "public domain"),
)
_COPYRIGHT = re.compile(r"copyright\b.{0,40}(?:\d{4}|\(c\)|©)|\(c\) ?\d{4}")
_FILE_TAG = re.compile(r"^[/*! \t]*+[@\\]file\b(?!:)", re.MULTILINE)
_ABOUT_THE_FILE = re.compile(
    r"licen[cs]e|copyright|\bauthor|this (?:file|header|module|program)|generated"
    r"|\w\.(?:[chm]|cc|cs|[ch]pp)\b"
)
_RULE = re.compile(r"[-=*#~_/+]{8}|[-=]{3} |\*{3} ")
_HEADING = re.compile(
    r"[@\\](?:[{}]|(?:name|defgroup|addtogroup|section|page)\b(?!:))|MARK:|SECTION:|[{}]{3}"
)
_ENDS_GROUP = re.compile(r"[/*!\s]*+[@\\](?:\}|endcond)[/*\s]*+")
_SAYS_WHAT_IT_DOES = re.compile(
    r"\W*+(?:[A-Z][a-z]++ (?:an?|the|true|whether) |(?:\w++ )?(?i:con|de)structor\b)"
)
_PLURAL = re.compile(
    r"\b(?:these|(?:function|routine|method|macro|helper|test|definition|declaration|prototype"
    r"|structure|type|operation|callback|handler|command|variable|constant)s)\b"
)
_NOTE = re.compile(r"\W*+(?:todo|fixme|xxx|nolint|clang-format|end\b|this (?:file|header))", re.I)
_PROSE_WORD = re.compile(r"[^\W\d_]{2,}+")
_CODE_LINE = re.compile(
    r"#\s*+(?:include|import|define|undef|if|ifdef|ifndef|endif|pragma)\b.*"
    r"|(?:.*[;{]|(?:.*[;{\s])?\})"
    rf"(?:\s*+{line_pattern('csharp')})?"
)
_STATEMENT_OR_BODY = re.compile(r"[;()\n]|\{\s*+\}")
_HEAD_LINE = re.compile(r"(?:[\w:<>*&~]++[ \t*&]*+){1,6}+\(.*[),]|template\s*+<.*")
_SENTENCE = re.compile(
    r"(?:[A-Za-z']++,? ){6}|[@\\][{}]|[{}]{3}|^[A-Z]\w++: "
    r'|^[^"/]*?(?<![\w.])(?:[Tt]he|[Ss]ee|are|of|e\.g\.|i\.e\.) \w'
)
_ENOUGH = 4000  # characters; what a comment is shows early


@dataclass(slots=True)
class Item:
    """One declaration, directive, comment or piece of frame, on the lines `first` to `last`."""

    category: str
    start: int
    end: int
    first: int
    last: int
    name: str = ""
    has_body: bool = False
    children: list[Unit] = field(default_factory=list)


class Grouper:
    """Applies the boundary rules, one pass each, to the items of one text."""

    def __init__(self, lexed: Lexed) -> None:
        self._lexed = lexed
        self._mentions = _Mentions(lexed)
        self._first_code = lexed.next_code(0)

    def group(self, items: list[Item], at_file_scope: bool) -> list[Unit]:
        """The units that `items` make. The items are used up."""
        items = self._attach_comments(self._join_hanging_comments(self._join_shared_lines(items)))
        if at_file_scope:
            items = self._join_private_variables(items)
        starts = self._lexed.line_starts
        return [
            make_unit(
                starts[item.first - 1],
                starts[item.last],
                item.first,
                item.last,
                item.category,
                item.name,
                tuple(item.children),
            )
            for item in _join_runs(items)
            if item.category not in _FRAMES
        ]

    def _join_shared_lines(self, items: list[Item]) -> list[Item]:
        joined: list[Item] = []
        trailing: Item | None = None  # the comment that trails joined[-1]
        latest: Item | None = None  # the last of `joined` that becomes a unit
        for item in items:
            if not joined:
                joined.append(item)
            elif item.first > joined[-1].last and not (trailing and self._goes_on(trailing, item)):
                joined.append(item)
                trailing = None
            else:
                trailing = item if item.category == "comment" else None
                if latest and latest is not joined[-1] and latest.last >= item.first:
                    joined.pop()  # frame between two items of one line
                if not _share_a_line(joined[-1], item):
                    joined.append(item)
            if joined[-1].category not in _FRAMES:
                latest = joined[-1]
        return joined

    def _goes_on(self, trailing: Item, item: Item) -> bool:
        """Whether `item` is a comment set right under a trailing comment, to continue it."""
        if item.category != "comment" or item.first != trailing.last + 1:
            return False
        text, starts = self._lexed.text, self._lexed.line_starts
        column = len(text[starts[trailing.first - 1] : trailing.start].expandtabs())
        return abs(self._lexed.indent_at(item.start) - column) <= 1 and column > 4

    def _join_hanging_comments(self, items: list[Item]) -> list[Item]:
        kept = items[:1]
        for item in items[1:]:
            touches = item.category == "comment" and item.first == kept[-1].last + 1
            if touches and self._hangs_under(kept[-1], item):
                kept[-1].last = item.last
            else:
                kept.append(item)
        return kept

    def _hangs_under(self, item: Item, comment: Item) -> bool:
        """Whether the comment documents the item right above it: it says so, or is indented so."""
        if item.category in _TAKE_NO_HANGING or item.children:
            return False
        lexed = self._lexed
        if not lexed.csharp and points_back(lexed.text[comment.start : comment.end]):
            return True
        indent = lexed.indent_at(comment.start)
        if indent < lexed.indent_at(item.start) + 2:
            return False
        below = _NEXT_TEXT.search(lexed.code, lexed.line_starts[comment.last])
        if below is None or below[0] in "}#":
            # Directives keep to the margin, so any comment between two of them seems to hang.
            return item.category not in ("directive", "include")
        return indent >= lexed.indent_at(below.start()) + 2

    def _attach_comments(self, items: list[Item]) -> list[Item]:
        kept: list[Item] = []
        for index, item in enumerate(items):
            if kept and kept[-1].category == "comment" and item.category not in _NOT_DESCRIBED:
                following = items[index + 1] if index + 1 < len(items) else None
                count = self._count_describing(kept, item, following)
                if count:
                    item.first = kept[-count].first
                    del kept[-count:]
            elif self._lexed.csharp and kept and self._only_interrupts(kept[-1], item):
                item.first = kept.pop().first
            kept.append(item)
        return kept

    def _only_interrupts(self, pragma: Item, item: Item) -> bool:
        """Whether a `#pragma` stands between a C# member and its documentation."""
        if item.category in (*_TAKE_NO_HANGING, "directive") or not _touch(pragma, item):
            return False
        lexed = self._lexed
        if not lexed.text.startswith("#pragma", pragma.start):
            return False
        return "///" in lexed.text[lexed.line_starts[pragma.first - 1] : pragma.start]

    def _count_describing(self, above: list[Item], item: Item, following: Item | None) -> int:
        """How many of the comments that end `above` belong to `item`."""
        text = self._lexed.text
        top = len(above) - 1
        while top and above[top - 1].category == "comment" and _touch(above[top - 1], above[top]):
            top -= 1
        for index in range(len(above) - 1, top - 1, -1):
            if _stands_alone(text[above[index].start : above[index].end]):
                top = index + 1
                break
        if top == len(above):
            return 0
        block = text[above[top].start : above[-1].end]
        touches = _touch(above[-1], item)
        if above[top].start < self._first_code:
            is_header = top == 0 or _touch(above[top - 1], above[top])
            if not touches and (is_header or item.category in ("directive", "namespace")):
                return 0
            if _describes_the_file(block, item, is_header):
                return 0
        if not touches:
            trails = top > 0 and above[top - 1].category not in _FRAMES
            if trails and _touch(above[top - 1], above[top]) and not above[top - 1].has_body:
                return 0
            heads_a_run = following is not None and _continues_run(item, following)
            if not _reaches_across_blank(block, item, heads_a_run):
                return 0
        return len(above) - top

    def _join_private_variables(self, items: list[Item]) -> list[Item]:
        """A variable right above the only function that names it joins that function."""
        kept: list[Item] = []
        for item in items:
            if item.category == "function" and item.has_body:
                while kept and self._is_private_to(kept[-1], item):
                    item.first = kept.pop().first
            kept.append(item)
        return kept

    def _is_private_to(self, variable: Item, function: Item) -> bool:
        if variable.category != "variable" or variable.children or not variable.name.isidentifier():
            return False
        if self._lexed.code[variable.start] == "@":
            return False
        first, last = self._mentions.span(variable.name)
        return first >= variable.start and function.start <= last < function.end


def _share_a_line(previous: Item, item: Item) -> bool:
    """Merge `item` into `previous`, unless one is frame and the other reaches beyond it."""
    if FRAME in (previous.category, item.category):
        other = item if previous.category == FRAME else previous
        if other.category not in (*_FRAMES, "comment") and other.first < other.last:
            return False
        previous.category = FRAME
    elif _weight(item) > _weight(previous):
        previous.category, previous.name, previous.start = item.category, item.name, item.start
    previous.has_body |= item.has_body
    previous.last, previous.end = item.last, item.end
    taken = previous.children[-1].end_line if previous.children else 0
    previous.children += [child for child in item.children if child.start_line > taken]
    return True


def _weight(item: Item) -> int:
    """Which of the items on one line gives their unit its category and name."""
    if item.category in ("comment", LABEL):
        return int(item.category == LABEL)
    return 2 if item.category == "misc" else 3 + bool(item.children)


def _touch(above: Item, below: Item) -> bool:
    return below.first <= above.last + 1


def _continues_run(run: Item, item: Item) -> bool:
    if run.category != item.category or run.has_body or item.has_body:
        return False
    return _touch(run, item) or run.category in ("include", "comment")


def _join_runs(items: list[Item]) -> list[Item]:
    runs: list[Item] = []
    for item in items:
        if len(runs) > 1 and runs[-1].category == "comment" and _bridges(runs[-2], runs[-1], item):
            runs[-2].last = runs[-1].last
            runs.pop()
        if runs and _continues_run(runs[-1], item):
            runs[-1].last = item.last
        else:
            runs.append(item)
    return runs


def _bridges(run: Item, comment: Item, item: Item) -> bool:
    """Whether a comment that stands alone lies within a run, which it then does not end."""
    if run.category != item.category or run.category in _FRAMES or run.has_body or item.has_body:
        return False
    return run.category == "include" or (_touch(run, comment) and _touch(comment, item))


def frame_the_guard(opener: Directive, items: list[Item], directives: dict[int, Directive]) -> bool:
    """If the block is an include guard, make its `#define` frame and return True."""
    tested = (_MACRO_NAME if opener.word == "ifndef" else _NOT_DEFINED).match(opener.argument)
    if tested is None:
        return False
    content = [item for item in items if item.category not in (FRAME, "comment")]
    for item in content[:3]:  # `#pragma once` or an include may come first
        directive = directives.get(item.start)
        if directive is None or directive.word != "define":
            continue
        defined = _BARE_DEFINITION.match(directive.argument)
        if defined is None or defined[1] != tested[1]:
            return False
        has_branches = opener.block is not None and opener.block.has_branches
        if _HEADER_NAME.search(tested[1]) or (len(content) > 1 and not has_branches):
            item.category = FRAME
            return True
    return False


class _Mentions:
    """Finds where names are used in one text.

    Most files ask about a few names, so searching wins; an index keeps the rest linear.
    """

    def __init__(self, lexed: Lexed) -> None:
        self._lexed = lexed
        self._searches = 0
        self._spans: dict[str, tuple[int, int]] = {}

    def span(self, name: str) -> tuple[int, int]:
        """The offsets of the first and last mention, macros' bodies included; (-1, -1) if none."""
        self._searches += 1
        if self._searches < _SEARCHES_BEFORE_INDEXING and name not in self._spans:
            self._note(self._search(name))
        elif self._searches == _SEARCHES_BEFORE_INDEXING:
            self._note(_WORD.finditer(self._lexed.text))
        return self._spans.get(name, (-1, -1))

    def _search(self, name: str) -> Iterator[re.Match[str]]:
        """The words that are `name`. A pattern of its own would be slow to compile."""
        text, offset = self._lexed.text, 0
        while (offset := text.find(name, offset)) >= 0:
            if (word := _WORD.match(text, offset)) and word[0] == name:
                yield word
            offset += len(name)

    def _note(self, words: Iterable[re.Match[str]]) -> None:
        code, spans = self._lexed.code, self._spans
        for match in words:
            offset, name = match.start(), match[0]
            if code[offset] not in (COMMENT, STRING):
                spans[name] = spans[name][0] if name in spans else offset, offset


# Whether a comment belongs to the item below it.


def _stands_alone(comment: str) -> bool:
    """Whether it is a licence, commented-out code or a group's end, and so describes nothing."""
    if _is_code(comment) or _ENDS_GROUP.fullmatch(comment):
        return True
    text = comment[:300].lower()
    if ("copyright" in text or "(c)" in text) and _COPYRIGHT.search(text):
        return True
    if "file" in text and _FILE_TAG.search(text):
        return True
    return any(map(text.__contains__, _LICENCE_PHRASES))


def _describes_the_file(comment: str, below: Item, opens_file: bool) -> bool:
    """Whether a comment above a file's first item is about the file and not about that item."""
    if opens_file and below.category in ("include", "directive", "namespace", "misc"):
        return True
    text = comment[:_ENOUGH].lower()
    return _ABOUT_THE_FILE.search(text) is not None


def _reaches_across_blank(comment: str, below: Item, heads_a_run: bool) -> bool:
    """Whether it describes `below` in spite of a blank line, rather than heading a section."""
    text = comment[:_ENOUGH]
    if below.category == "include" or _HEADING.search(text) or _NOTE.match(text):
        return False
    name = below.name.rpartition("::")[2]
    is_named = (len(name) > 3 and not name.islower()) or "_" in name
    if is_named and name in text and not heads_a_run:
        return not _RULE.search(text) or len(_PROSE_WORD.findall(text)) > 3
    is_definition = below.category == "function" and below.has_body
    if is_definition and (_SAYS_WHAT_IT_DOES.match(text) or (name and f" {name}(" in text)):
        return True
    if heads_a_run or _RULE.search(text):
        return False
    words = _PROSE_WORD.findall(text)
    if len(words) < 20 and _PLURAL.search(text.lower()):
        return False
    if len(words) >= (2 if is_doxygen(text) else 6):
        return True
    stems = (word[:5].lower() for word in words if len(word) > 3)
    return len(words) > 2 and below.has_body and any(stem in name.lower() for stem in stems)


def _is_code(comment: str) -> bool:
    body = comment.removesuffix(_CLOSER).strip(f"{_OPENER} \t\r\n")
    if not body or (body[-1] not in ";{}" and body[0] != "#") or is_doxygen(comment):
        return False
    if body[-1] == "}" and not _STATEMENT_OR_BODY.search(body):
        return False  # a set or a mapping, written in braces
    lines = [line.strip("/ \t\r") for line in body[:_ENOUGH].split("\n")]
    first, *rest = [line[:200] for line in lines if line and line[0] != "<"] or [""]
    last = body[-200:].rpartition("\n")[2].strip("/ \t")
    if last in ("}", "};") and comment.startswith(_OPENER):
        return True
    opens_as_code = _CODE_LINE.fullmatch(first) or _HEAD_LINE.fullmatch(first) or rest[:1] == ["{"]
    return bool(opens_as_code and _CODE_LINE.fullmatch(last) and not _SENTENCE.search(first))
