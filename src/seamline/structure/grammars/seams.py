"""Seams inside a leaf: between statements, cases, elements or arguments, one level at a time."""

import re

from tree_sitter import Node

from seamline.structure import indentation
from seamline.structure.comments import COMMON_MARKERS
from seamline.structure.grammars import kinds
from seamline.structure.grammars.kinds import Grammar
from seamline.structure.grammars.parser import Navigator
from seamline.structure.units import long_line_seams, start_of_line, trim_end, trim_start

_MAX_LINE = 4000
_MAX_VISITS = 600
_OPENERS = ("{", "(", "[", ":", "=", "=>", "->", "do", "then", "else", "begin", "in", "repeat")
_CLOSERS = ("}", ")", "]")
_LINKS = (".", "?.", "&.", "->", "?->", "&&", "||", "and", "or", "+", "|", "|>", "?")
_LEADS = (kinds.COMMENT, kinds.PREFIX)
_DECORATOR = re.compile(r"[ \t]*+(?:@|#\[)")
_LEAD = re.compile(rf"[ \t]*+(?:{'|'.join(map(re.escape, COMMON_MARKERS))}|@)")


class SeamFinder:
    """Answers `Structure.seams` from a syntax tree."""

    def __init__(self, grammar: Grammar, text: str, navigator: Navigator) -> None:
        self._grammar = grammar
        self._text = text
        self._navigator = navigator

    def seams(self, start: int, end: int) -> list[int]:
        """The strongest seams in `start:end`. They fall inside a line only if it is all one."""
        low = trim_start(self._text, start, end)
        high = trim_end(self._text, low, end)
        if low == high:
            return []
        found = self._search(low, high, self._text.find("\n", low, high) < 0)
        found = sorted({seam for seam in found if low < seam < high})
        return found or long_line_seams(self._text, start, high)

    def _search(self, low: int, high: int, inline: bool) -> list[int]:
        """Go down, largest node first, to the first one whose children part the span."""
        grammar = self._grammar
        found: list[int] = []
        # Each node comes with the span of the statement that it is in, comment included.
        stack = [(self._navigator.root, low, high)]
        for _ in range(_MAX_VISITS):
            if not stack:
                break
            node, before, after = stack.pop()
            start, end = max(low, node.start_byte), min(high, node.end_byte)
            if node.kind_id in grammar.whole:
                if found:
                    break
                # It may fit once it is rid of the head above it and the closers below.
                edges = [before, after] if inline else self._edges(before, start, end, high)
                if any(low < edge < high for edge in edges) and node.byte_range == (start, end):
                    return edges
                if (first := self._below_comment(start, low)) - low > high - first:
                    return [first]  # the comment is the larger part, so the code may fit alone
            if node.kind_id in grammar.opaque and not inline and not found:
                line_start = start_of_line(self._text, start)
                found = indentation.seams(self._text, start if line_start < 0 else line_start, end)
                if found:
                    break
            children = self._navigator.overlapping(node, low, high)
            seams, parts = self._between(node, children, low, high, inline)
            if len(parts) == 1 and parts[0][0].byte_range == node.byte_range:
                parts = [(parts[0][0], before, after)]
            elif grammar.roles[node.kind_id] == kinds.WRAPPER and not inline:
                parts = [(child, min(lead, before), stop) for child, lead, stop in parts]
            found += [seam for seam in seams if low < seam < high]
            parts.sort(key=lambda part: min(high, part[0].end_byte) - max(low, part[0].start_byte))
            if not found:
                stack += parts
                continue
            # A part that is nearly all is cut now, or a long chain would cost a call a link.
            stack = [
                part
                for part in parts[-1:]
                if (min(high, part[0].end_byte) - max(low, part[0].start_byte)) * 16
                > (high - low) * 15
            ]
        return found

    def _between(
        self, parent: Node, children: list[Node], low: int, high: int, inline: bool
    ) -> tuple[list[int], list[tuple[Node, int, int]]]:
        """The seams between `children`, and those to look inside, each with its comment's start."""
        text, roles = self._text, self._grammar.roles
        seams: list[int] = []
        parts: list[tuple[Node, int, int]] = []
        previous: Node | None = None
        lead = -1
        edge = low
        for child in children:
            start, end = child.byte_range
            role = roles[child.kind_id]
            if role == kinds.SUFFIX and lead < 0 and not child.child_count:  # half of a table
                previous, edge = child, end
                continue
            cut = start if inline else start_of_line(text, start)
            if role in _LEADS:
                if cut >= 0 and (lead < 0 or (role == kinds.COMMENT and self._apart(edge, start))):
                    if lead >= 0 and previous is not None:
                        seams.append(lead)
                    lead = cut
                edge = end
                continue
            has_place = cut >= 0 or lead >= 0
            may_cut = has_place and previous is not None and self._parts(parent, previous, child)
            is_whole = child.kind_id in self._grammar.whole
            if lead >= 0 and cut >= 0 and self._apart(edge, start):
                # A comment before a blank line is the weaker tie, so it gives way alone.
                seams += [cut] if may_cut or (previous is None and lead <= low) else []
            cut = cut if lead < 0 else lead
            if is_whole and cut > 0 and self._grammar.row.greedy and not inline:
                cut = max(low, self._edges(cut, start, end, high)[0])
            if may_cut and cut >= 0:
                seams.append(cut)
            has_inside = child.child_count or child.kind_id in self._grammar.opaque
            if has_inside and (
                inline or is_whole or text.find("\n", max(start, low), min(end, high)) >= 0
            ):
                parts.append((child, start if cut < 0 else cut, end))
            previous, lead, edge = child, -1, end
        return seams, parts

    def _parts(self, parent: Node, previous: Node, child: Node) -> bool:
        """Whether a cut may fall before `child`: it is no closer, nor the first under a head."""
        grammar = self._grammar
        if not child.is_named:
            return child.type in _LINKS
        if grammar.roles[child.kind_id] == kinds.SUFFIX or child.start_byte == child.end_byte:
            return False
        if self._text.startswith(_CLOSERS, child.start_byte) or "string" in parent.type:
            return False
        if parent.kind_id in grammar.whole:
            return False  # all but its body is its head
        if not previous.is_named:
            return previous.type not in _OPENERS and previous.start_byte > parent.start_byte
        if parent.kind_id in grammar.bodies or parent.id == self._navigator.root.id:
            return True
        is_body = child.kind_id in grammar.bodies and not child.type.startswith(("else", "ensure"))
        return not is_body and not self._text.startswith("{", child.start_byte)

    def _edges(self, lead: int, start: int, end: int, high: int) -> list[int]:
        """The starts of a function's first line, comments included, and of the line after it."""
        text = self._text
        first = text.rfind("\n", max(0, lead - _MAX_LINE), min(lead, start)) + 1
        while first:
            above = text.rfind("\n", max(0, first - _MAX_LINE), first - 1) + 1
            if not (above and _LEAD.match(text, above, first)):
                break
            first = above
        return [first, text.find("\n", end - 1, high) + 1]

    def _below_comment(self, start: int, low: int) -> int:
        """The start of the line at `start`, or of the decorators above it."""
        first = self._text.rfind("\n", low, start) + 1
        while first > low:
            above = max(low, self._text.rfind("\n", low, first - 1) + 1)
            if not _DECORATOR.match(self._text, above, first):
                break
            first = above
        return first

    def _apart(self, end: int, start: int) -> bool:
        return self._text.count("\n", max(end - 1, 0), start) > 1
