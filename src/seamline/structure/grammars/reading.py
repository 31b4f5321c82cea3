"""A source's structure by its grammar."""

from collections.abc import Callable

from seamline.lines import with_newlines
from seamline.records import Notice, Source
from seamline.structure import indentation
from seamline.structure.base import Structure
from seamline.structure.grammars.grammar import load
from seamline.structure.grammars.navigation import Navigator
from seamline.structure.grammars.parsing import UnparsableError, parse_tree
from seamline.structure.grammars.seams import SeamFinder
from seamline.structure.grammars.walking import Walker
from seamline.structure.grouping import Outline, build_units

_LARGE_PART = 0.25


def parse(source: Source, on_notice: Callable[[Notice], None]) -> Structure:
    """The structure of a source whose language has a row."""
    grammar = load(source.language)
    text = with_newlines(source.text)
    try:
        navigator = Navigator(parse_tree(grammar, text))
    except UnparsableError as error:
        on_notice(Notice(source.path, "fallback", f"{error}; cut by indentation"))
        return indentation.parse(source)
    walker = Walker(grammar, text, navigator)
    units = build_units(text, walker.top(), walker.open)
    guessed = sum(end - start for start, end in walker.guessed)
    if guessed > _LARGE_PART * len(text):
        line = text.count("\n", 0, min(walker.guessed)[0]) + 1
        cause = f"syntax errors from line {line}; {guessed / len(text):.0%} cut by indentation"
        on_notice(Notice(source.path, "fallback", cause))
    return Outline(units, SeamFinder(grammar, text, navigator).seams)
