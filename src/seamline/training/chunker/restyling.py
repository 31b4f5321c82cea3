"""Rewrite labelled code in other styles, in ways that leave its units the same."""

import re
import string
from collections.abc import Callable, Iterator
from itertools import accumulate, groupby
from random import Random
from typing import NamedTuple

from seamline.structure.neural.spans import Span

_HEAD = re.compile(r"(\s*+)((?:[\w:<>,]++[ *&]++){1,5})([\w:~]++ ?\(.*)", re.DOTALL)
_MACRO = re.compile(r"\b[A-Z][A-Z0-9_]{2,}+\b")
_TYPE_HEAD = re.compile(r"\s*+(?:class|struct) (?=\w)")
_TESTS = ("TEST", "TEST_F", "TEST_P", "TEST_CASE", "START_TEST", "BOOST_AUTO_TEST_CASE")
_MARKS = ("_API", "_EXPORT", "_DECL", "_INLINE", "_DEPRECATED", "")


class Draft(NamedTuple):
    lines: list[str]
    spans: list[Span]

    def rewritten(self, changes: dict[int, list[str]]) -> "Draft":
        """Each changed line is replaced by the lines given, which stay in its units."""
        parts = [changes.get(index, [line]) for index, line in enumerate(self.lines)]
        starts = [0, *accumulate(map(len, parts))]
        lines = [line for part in parts for line in part]
        spans = []
        for first, last, category in self.spans:
            first, last = starts[first], starts[last + 1] - 1
            while first <= last and lines[first].isspace():
                first += 1
            while first <= last and lines[last].isspace():
                last -= 1
            if first <= last:
                spans.append(Span(first, last, category))
        return Draft(lines, spans)


def restyled(draft: Draft, random: Random) -> Draft:
    for chance, style in _STYLES:
        if random.random() < chance:
            draft = draft.rewritten(style(draft, random))
    return draft


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def is_code(line: str) -> bool:
    return "//" not in line and not line.lstrip().startswith(("*", "/*", "#"))


def made_up(random: Random) -> str:
    return "".join(random.choices(string.ascii_uppercase, k=random.randint(2, 6)))


def function_heads(draft: Draft) -> Iterator[tuple[Span, int, re.Match[str]]]:
    """Each function whose first line of code reads `type name(`, with that line."""
    for span in draft.spans:
        if span.category == "function":
            lines = range(span.first, span.last + 1)
            index = next((index for index in lines if is_code(draft.lines[index])), span.first)
            if head := _HEAD.match(draft.lines[index]):
                yield span, index, head


def _braces_below(draft: Draft, random: Random) -> dict[int, list[str]]:
    """Allman's style, or GNU's, which indents inner braces."""
    inner = random.choice(("", "", "  "))
    changes = {}
    for index, line in enumerate(draft.lines):
        if line.rstrip().endswith("{") and line.strip() != "{" and is_code(line):
            indent = indent_of(line)
            changes[index] = [
                line.rstrip()[:-1].rstrip() + "\n",
                f"{indent and indent + inner}{{\n",
            ]
    return changes


def _braces_beside(draft: Draft, random: Random) -> dict[int, list[str]]:
    borders = {line for span in draft.spans for line in (span.first, span.last + 1)}
    changes: dict[int, list[str]] = {}
    for index, line in enumerate(draft.lines[1:], 1):
        above = draft.lines[index - 1]
        free = index not in borders and index - 1 not in changes
        if line.strip() == "{" and free and above.strip() and is_code(above) and "*/" not in above:
            changes |= {index - 1: [above.rstrip() + " {\n"], index: []}
    return changes


def _types_above(draft: Draft, random: Random) -> dict[int, list[str]]:
    return {
        index: [head[1] + head[2].rstrip() + "\n", head[1] + head[3]]
        for _, index, head in function_heads(draft)
    }


def _test_macros(draft: Draft, random: Random) -> dict[int, list[str]]:
    macro = random.choice((*_TESTS, made_up(random), f"TEST_{made_up(random)}"))
    closer = {"START_TEST": "END_TEST", "TEST_CASE": "TEST_END"}.get(macro)
    closer = closer if random.random() < 0.5 else None
    changes = {}
    for span, index, head in function_heads(draft):
        closed = draft.lines[span.last].rstrip() == "}" and head[3].count("(") == head[3].count(")")
        if closed and not head[1] and ";" not in head[3]:
            name = head[3].partition("(")[0].rpartition(":")[2].strip()
            arguments = random.choice((name, f"Suite, {name}", f'"{name}"'))
            brace = " {" if head[3].rstrip().endswith("{") else ""
            changes[index] = [f"{macro}({arguments}){brace}\n"]
            changes[span.last] = ["}\n", f"{closer}\n"] if closer else ["}\n"]
    return changes


def _marking_macros(draft: Draft, random: Random) -> dict[int, list[str]]:
    macro = made_up(random) + random.choice(_MARKS)
    changes = {
        index: [f"{head[1]}{macro} {head[2]}{head[3]}"]
        for _, index, head in function_heads(draft)
        if random.random() < 0.6
    }
    for index, line in enumerate(draft.lines):
        if (head := _TYPE_HEAD.match(line)) and ";" not in line and "(" not in line:
            changes[index] = [f"{head[0]}{macro} {line[head.end() :]}"]
    return changes


def _other_prefix(draft: Draft, random: Random) -> dict[int, list[str]]:
    """Macros as another project would name them."""
    prefix = made_up(random)

    def renamed(macro: re.Match[str]) -> str:
        first, _, rest = macro[0].partition("_")
        return f"{prefix}_{rest}" if rest and first not in ("BEGIN", "END", "TEST") else macro[0]

    return {index: [_MACRO.sub(renamed, line)] for index, line in enumerate(draft.lines)}


def _block_comments(draft: Draft, random: Random) -> dict[int, list[str]]:
    margin, own_line = random.choice((" * ", "   ")), random.random() < 0.5
    changes = {}
    borders = {line for span in draft.spans for line in (span.first, span.last + 1)}
    parts = list(accumulate(index in borders for index in range(len(draft.lines))))

    def run(index: int) -> tuple[int, bool]:
        return parts[index], draft.lines[index].lstrip().startswith("//")

    for (_, is_comment), group in groupby(range(len(draft.lines)), run):
        indexes = list(group)
        texts = [draft.lines[index].strip().lstrip("/!").strip() for index in indexes]
        if is_comment and not any("*/" in text for text in texts):
            indent = indent_of(draft.lines[indexes[0]])
            opener = "/** " if draft.lines[indexes[0]].lstrip()[2:3] in ("/", "!") else "/* "
            for index, text in zip(indexes, texts, strict=True):
                changes[index] = [f"{indent}{opener if index == indexes[0] else margin}{text}\n"]
            end = changes[indexes[-1]]
            end[:] = [end[0], f"{indent} */\n"] if own_line else [f"{end[0].rstrip()} */\n"]
    return changes


def _starless_comments(draft: Draft, random: Random) -> dict[int, list[str]]:
    return {
        index: [line.replace("*", " ", 1)]
        for index, line in enumerate(draft.lines)
        if line.split(None, 1)[:1] == ["*"]
    }


def _crowded(draft: Draft, random: Random) -> dict[int, list[str]]:
    """No blank line after a function's body, which ends its unit anyway."""
    ends = {s.last for s in draft.spans if s.category == "function"}
    return {
        end + 1: []
        for end in ends
        if draft.lines[end].rstrip().endswith("}") and draft.lines[end + 1 : end + 2] == ["\n"]
    }


def _reindented(draft: Draft, random: Random) -> dict[int, list[str]]:
    widths = [len(indent_of(line).expandtabs(4)) for line in draft.lines]
    step = 2 if sum(width == 2 for width in widths) > len(widths) / 20 else 4
    level = random.choice(("\t", "  ", "   ", "    "))
    return {
        index: [level * (width // step) + " " * (width % step) + line.lstrip(" \t")]
        for index, (line, width) in enumerate(zip(draft.lines, widths, strict=True))
    }


_STYLES: list[tuple[float, Callable[[Draft, Random], dict[int, list[str]]]]] = [
    (0.1, _test_macros),
    (0.15, _marking_macros),
    (0.5, _other_prefix),
    (0.25, _braces_beside),
    (0.35, _braces_below),
    (0.15, _types_above),
    (0.35, _block_comments),
    (0.2, _starless_comments),
    (0.1, _crowded),
    (0.6, _reindented),
]
