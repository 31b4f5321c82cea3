"""Group a container's items into units: whole lines, comments attached, runs joined."""

import re

from seamline.records import Unit
from seamline.structure.cfamily import comments
from seamline.structure.cfamily.items import FRAME, LABEL, Item
from seamline.structure.cfamily.lexing import Lexed
from seamline.structure.cfamily.mentions import Mentions

_FRAMES = (FRAME, LABEL)
_TAKE_NO_HANGING = (*_FRAMES, "comment", "misc")  # a macro may open what is indented below it
_NEXT_TEXT = re.compile(r"[\S\v]")


class Grouper:
    """Applies the boundary rules, one pass each, to the items of one text."""

    def __init__(self, lexed: Lexed) -> None:
        self._lexed = lexed
        self._mentions = Mentions(lexed)
        self._first_code = lexed.next_code(0)

    def group(self, items: list[Item], at_file_scope: bool) -> list[Unit]:
        """The units that `items` make. The items are used up."""
        items = self._attach_comments(self._join_hanging_comments(self._join_shared_lines(items)))
        if at_file_scope:
            items = self._join_private_variables(items)
        starts = self._lexed.line_starts
        return [
            Unit(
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
        if not lexed.csharp and comments.points_back(lexed.text[comment.start : comment.end]):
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
            if (
                kept
                and kept[-1].category == "comment"
                and item.category not in (*_FRAMES, "comment")
            ):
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
            if comments.stands_alone(text[above[index].start : above[index].end]):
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
            if comments.describes_the_file(block, item, is_header):
                return 0
        if not touches:
            trails = top > 0 and above[top - 1].category not in _FRAMES
            if trails and _touch(above[top - 1], above[top]) and not above[top - 1].has_body:
                return 0
            heads_a_run = following is not None and _continues_run(item, following)
            if not comments.reaches_across_blank(block, item, heads_a_run):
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
