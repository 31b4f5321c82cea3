"""Pairs the braces: by counting, and by indentation where they do not add up."""

import re
from dataclasses import dataclass, field

from seamline.structure.cfamily.lexer import Directive, Lexed, skip

_BRACE = re.compile(r"[{}]")
_LABELS = re.compile(r"(?:\s*+(?:case\b[^:\n]*+|\w++(?: \w++)?[ \t]*+):(?!:)[ \t\r\v]*+\n)*+\s*+")
_MAY_BE_FLAT = re.compile(r'\b(?:namespace|extern\s*+"++\s*+$|(?:class|struct)\b[^()=]{0,200}+$)')
_STATEMENT = re.compile(r"(?:if|else|for|foreach|while|do|switch|case|default|try|catch)\b|\{")


def pair_braces(lexed: Lexed, directives: dict[int, Directive]) -> dict[int, int]:
    """The offset of the `}` of each `{` that has one."""
    counted = _Pairing(lexed, directives)
    if counted.run():
        return counted.closers
    repaired = _PairingByIndentation(lexed, directives, counted.closers)
    repaired.run()
    return repaired.closers


@dataclass(slots=True)
class _Open:
    """An unclosed brace. They form a linked stack, so an `#if` can remember one at no cost."""

    offset: int
    outer: "_Open | None"
    indent: int = 0
    may_be_flat: bool = False  # what it holds need not be indented, as in a namespace
    is_sound: bool = False  # counting is right up to its `}`, however its inside is laid out


@dataclass(slots=True)
class _Conditional:
    """An open `#if`: the unclosed braces before it, and at the end of each branch."""

    start: int
    before: _Open | None
    branch_is_dead: bool
    live_ends: list[_Open | None] = field(default_factory=list)
    dead_ends: list[_Open | None] = field(default_factory=list)


class _Pairing:
    """Pairs braces by counting, with each `#if` branch counted by itself."""

    def __init__(self, lexed: Lexed, directives: dict[int, Directive]) -> None:
        self.closers: dict[int, int] = {}
        self._lexed = lexed
        self._directives = directives
        self._conditionals: list[_Conditional] = []
        self._twins: list[tuple[int, int]] = []  # braces that open one body in different branches
        self._opened = 0
        self._has_surplus = False

    def run(self) -> bool:
        """Fill `closers`, and tell whether every brace found its partner."""
        top: _Open | None = None
        start = 0
        for directive in self._directives.values():
            top = self._branch(self._read(top, start, directive.start), directive)
            start = directive.end
        self._read(top, start, len(self._lexed.code))
        for twin, chosen in reversed(self._twins):
            if chosen in self.closers:
                self.closers[twin] = self.closers[chosen]
        return not self._has_surplus and len(self.closers) == self._opened

    def _read(self, top: _Open | None, start: int, end: int) -> _Open | None:
        """Pair the braces between two directives. Takes and returns the innermost unclosed one."""
        find, closers = self._lexed.code.find, self.closers
        unclosed = []  # most close before the next directive, and need no place in the stack
        opener, closer = find("{", start, end), find("}", start, end)
        while opener >= 0 or closer >= 0:
            if closer < 0 or 0 <= opener < closer:
                unclosed.append(opener)
                self._opened += 1
                opener = find("{", opener + 1, end)
                continue
            if unclosed:
                closers[unclosed.pop()] = closer
            elif top:
                closers[top.offset], top = closer, top.outer
            else:
                self._has_surplus = True
            closer = find("}", closer + 1, end)
        for opener in unclosed:
            top = _Open(opener, top)
        return top

    def _branch(self, top: _Open | None, directive: Directive) -> _Open | None:
        """Start each branch as the `#if` found things, and go on as the first live one ends."""
        if directive.block is None or directive.block.is_region:
            return top
        if directive.role == "open":
            self._conditionals.append(_Conditional(directive.start, top, directive.is_dead))
            return top
        conditional = self._conditionals[-1]
        (conditional.dead_ends if conditional.branch_is_dead else conditional.live_ends).append(top)
        if directive.role == "branch":
            conditional.branch_is_dead = directive.is_dead
            return conditional.before
        self._conditionals.pop()
        chosen, *others = conditional.live_ends or [conditional.before]
        for twin in others + conditional.dead_ends:
            kept = chosen
            while twin and kept and min(twin.offset, kept.offset) > conditional.start:
                self._twins.append((twin.offset, kept.offset))
                twin, kept = twin.outer, kept.outer
        return chosen


class _PairingByIndentation(_Pairing):
    """Guesses only where counting and layout disagree, so that damage stays where it is.

    A wrong guess inside a function heals by that function's end, which is further left.
    """

    # Each `#if` branch can meet the same stack again, so one brace abandons only so many.
    _MOST_ABANDONED = 32

    def __init__(
        self, lexed: Lexed, directives: dict[int, Directive], counted: dict[int, int]
    ) -> None:
        super().__init__(lexed, directives)
        self._leftmost = _leftmost_closers(lexed, counted)
        self._closed_indent = 0  # of the brace that was closed last

    def _read(self, top: _Open | None, start: int, end: int) -> _Open | None:
        previous = start
        for brace in _BRACE.finditer(self._lexed.code, start, end):
            if brace[0] == "{":
                top = self._open(top, brace.start(), previous)
            elif top:
                top = self._close(top, brace.start())
            previous = brace.end()
        return top

    def _open(self, top: _Open | None, offset: int, previous: int) -> _Open:
        if top and top.is_sound:
            return _Open(offset, top, is_sound=True)
        lexed, code = self._lexed, self._lexed.code
        after = max(previous, code.rfind(";", previous, offset) + 1)
        head = min(skip(_LABELS, code, after), offset)
        indent = lexed.indent_at(offset if lexed.starts_line(offset) else head)
        follows_closer = after == previous > 0 and code[previous - 1] == "}"
        goes_on = follows_closer and (code[head] in ",)" or not lexed.starts_line(head))
        if goes_on and not lexed.starts_line(offset):  # the same head, as after `: a_{1},`
            indent = min(indent, self._closed_indent)
        elif lexed.starts_line(head) and not _STATEMENT.match(code, head):
            for _ in range(self._MOST_ABANDONED):
                if top is None or top.indent < indent or (top.may_be_flat and top.indent == indent):
                    break
                top = top.outer
        is_sound = self._leftmost.get(offset) in (indent, lexed.indent_at(offset))
        may_be_flat = _MAY_BE_FLAT.search(code, head, offset) is not None
        return _Open(offset, top, indent, may_be_flat, is_sound)

    def _close(self, top: _Open, offset: int) -> _Open | None:
        if top.is_sound:
            return self._pair(top, offset)
        if self._lexed.starts_line(offset):
            indent = self._lexed.indent_at(offset)
            for _ in range(self._MOST_ABANDONED):
                if top.indent <= indent or top.outer is None or top.outer.indent < indent:
                    break
                top = top.outer
            if top.indent < indent:
                return top
        elif self._doubles_a_closer(offset) and top.indent < self._lexed.indent_at(offset):
            return top
        return self._pair(top, offset)

    def _pair(self, top: _Open, offset: int) -> _Open | None:
        self._closed_indent = top.indent
        self.closers[top.offset] = offset
        return top.outer

    def _doubles_a_closer(self, offset: int) -> bool:
        return self._lexed.code[offset - 1] == "}" and self._lexed.starts_line(offset - 1)


def _leftmost_closers(lexed: Lexed, closers: dict[int, int]) -> dict[int, int]:
    """For each `{` whose `}` starts a line further left than any `}` between them, that indent."""
    leftmost = {}
    earlier: list[tuple[int, int]] = []  # indents and offsets of closers, both rising
    for closer, opener in sorted((closer, opener) for opener, closer in closers.items()):
        if lexed.starts_line(closer):
            indent = lexed.indent_at(closer)
            while earlier and earlier[-1][0] > indent:
                earlier.pop()
            if not earlier or earlier[-1][1] < opener:
                leftmost[opener] = indent
            earlier.append((indent, closer))
    return leftmost
