"""Reads Python without its functions' bodies, which hold most of the text and none of the units.

Each body becomes one character, and its parameters go. It is read only if its seams are asked for.
A plain function that is right above another definition is left out whole, since its item is known.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from keyword import kwlist
from operator import attrgetter
from typing import Any

from seamline.records import Unit
from seamline.structure import indentation
from seamline.structure.grammars.items import Walker
from seamline.structure.grammars.kinds import Grammar, load
from seamline.structure.grammars.parser import Navigator, UnparsableError, parse_tree
from seamline.structure.grammars.seams import SeamFinder
from seamline.structure.grammars.statements import (
    ATOM,
    ATOM_STARTS,
    HASH,
    LINE_END,
    Statements,
    passing,
)
from seamline.structure.units import MAX_NAME, SOLID, Body, Item, Structure, build_units, descend

_DEF = r"(?:async[ \t]++)?def[ \t]"
_DEEPER = rf"(?:{LINE_END})++(?P=indent)[ \t]++"
_STOPS = ATOM_STARTS + "\n"
_BEFORE = passing(_STOPS, rf"\n(?![ \t]*+{_DEF})|{ATOM}")
_HEAD = passing(_STOPS + ":", rf":(?!{LINE_END})|{ATOM}|\n(?=(?P=indent)[ \t)])")
_BODY = passing(_STOPS, rf"\n++(?P=indent)[ \t]++(?=[^\s{HASH}])|{ATOM}|{_DEEPER}")

# Everything up to the next `def`, then its head and its body, if it has one on lines of its own.
# `sibling` marks the start of a definition that follows it after nothing but blank lines.
_BODIES = re.compile(
    rf"(?:(?!\A{_DEF}){_BEFORE}\n?|)(?P<indent>[ \t]*+)(?:{_DEF}(?P<name>\w++)(?=\())?{_HEAD}"
    rf"(?::(?P<gap>{_DEEPER})(?!\Z)(?P<body>{_BODY})"
    rf"(?=(?:[ \t\r]*+\n)++(?P=indent)(?P<sibling>)(?:{_DEF}\w++\(|class \w|@)|))?"
)

_NAME = rf"(?!(?:{'|'.join(kwlist)})\b)[A-Za-z_]\w{{,{MAX_NAME - 1}}}+"
# A function's start that is surely valid: any decorators are just names, and indented as it is.
_PLAIN_START = re.compile(
    rf"(?<!\\\n)(?<!\\\r\n)^([ \t]*+)(?:@{_NAME}(?:\.{_NAME})*+\r?\n\1)*+{_DEF}{_NAME}",
    re.M | re.ASCII,
)

_Stub = tuple[int, int, str]  # a span, and what stands for it in the skeleton
_LeftOut = dict[int, list[Item]]  # the functions that are left out above the item at each offset
_Seams = Callable[[int, int], Sequence[int]]


def parse_skeleton(text: str) -> Structure | None:
    """The structure of `text`, or None if what lies outside the bodies does not parse."""
    stubs, left_out = _find_stubs(text)
    if not stubs:
        return None
    parts: list[str] = []
    done = 0
    for start, end, stub in stubs:
        parts += text[done:start], stub
        done = end
    skeleton = "".join([*parts, text[done:]])
    grammar = load("python")
    try:
        root = parse_tree(grammar, skeleton)
    except UnparsableError:
        return None
    if root.has_error:
        return None
    return _Skeleton(grammar, text, stubs, left_out, skeleton, Navigator(root))


def _find_stubs(text: str) -> tuple[list[_Stub], _LeftOut]:
    stubs: list[_Stub] = []
    left_out: _LeftOut = {}
    for function in _BODIES.finditer(text):
        body, end = function.span("body")
        if body < 0:
            continue
        name, sibling = function["name"], function.start("sibling")
        if not name:
            stubs.append((body, end, "0"))
            continue
        line, start = function.span("indent")
        if (decorator := text.find("@", function.start(), line)) >= 0:
            line, start = decorator - (start - line), decorator
        if sibling < 0 or not _PLAIN_START.fullmatch(text, line, function.end("name")):
            margin = function["gap"].rpartition("\n")[2]
            stubs.append((function.end("name"), end, f"():\n{margin}0"))
            continue
        run = left_out[sibling] = left_out.pop(start, [])
        stubs.append((stubs.pop()[0] if run else line, end, ""))
        run.append((start, end, "function", name, SOLID, None))
    return stubs, left_out


class _Function:
    """A leaf that has a body. It is parsed only for seams that its lines do not show."""

    def __init__(self, grammar: Grammar, text: str) -> None:
        self._grammar = grammar
        self._text = text
        self._statements = Statements(text)

    def seams(self, start: int, end: int) -> Sequence[int]:
        return self._statements.seams(start, end) or self._by_tree(start, end)

    @cached_property
    def _by_tree(self) -> _Seams:
        try:
            root = parse_tree(self._grammar, self._text)
        except UnparsableError:
            return partial(indentation.seams, self._text)
        return SeamFinder(self._grammar, self._text, Navigator(root)).seams


class _Skeleton(Structure):
    """A text's structure from the tree of its skeleton, with offsets moved back."""

    def __init__(
        self,
        grammar: Grammar,
        text: str,
        stubs: list[_Stub],
        left_out: _LeftOut,
        skeleton: str,
        navigator: Navigator,
    ) -> None:
        self._grammar = grammar
        self._text = text
        self._left_out = left_out
        self._starts = [start for start, _, _ in stubs]
        self._ends = [end for _, end, _ in stubs]
        self._stubs: list[int] = []  # where each body is in the skeleton
        self._removed = [0]  # how much is gone before each body, and after the last
        for start, end, stub in stubs:
            self._stubs.append(start - self._removed[-1])
            self._removed.append(self._removed[-1] + end - start - len(stub))
        self._outer_seams = SeamFinder(grammar, skeleton, navigator).seams
        self._opened: tuple[Unit, _Function] | None = None
        walker = Walker(grammar, skeleton, navigator)

        def open_body(container: Any) -> Body:
            items, head_end = walker.open(container)
            shift = self._removed[bisect_left(self._stubs, head_end)]
            return self._restored(items), head_end + shift

        super().__init__(build_units(text, self._restored(walker.top()), open_body))

    def seams(self, start: int, end: int) -> Sequence[int]:
        index = bisect_right(self._ends, start)
        if index == len(self._ends) or end <= self._starts[index]:
            shift = self._removed[index]
            return [seam + shift for seam in self._outer_seams(start - shift, end - shift)]
        leaves, first = self._leaves, max(start, self._starts[index])
        leaf = leaves[bisect_right(leaves, first, key=attrgetter("start")) - 1]
        opened = self._opened
        if opened is None or opened[0] is not leaf:
            opened = self._opened = (
                leaf,
                _Function(self._grammar, self._text[leaf.start : leaf.end]),
            )
        inside = opened[1].seams(
            max(start, leaf.start) - leaf.start, min(end, leaf.end) - leaf.start
        )
        return [seam + leaf.start for seam in inside]

    @cached_property
    def _leaves(self) -> list[Unit]:
        return [unit for unit, _ in descend(self.units) if not unit.children]

    def _restored(self, items: Iterable[Item]) -> list[Item]:
        """The items at their offsets in the whole text, with those that were left out."""
        stubs, removed, left_out = self._stubs, self._removed, self._left_out
        restored: list[Item] = []
        for low, high, category, name, role, body in items:
            start = low + removed[bisect_left(stubs, low)]
            end = high + removed[bisect_left(stubs, high)]
            if start in left_out:
                restored += left_out[start]
            restored.append((start, end, category, name, role, body))
        return restored
