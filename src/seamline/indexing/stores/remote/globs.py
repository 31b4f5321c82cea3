"""Path patterns as regular expressions that PostgreSQL and Lucene read alike."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from seamline.errors import OptionError
from seamline.sources.patterns import _STAR, Pattern, _segments, octets
from seamline.sources.selection import _lines


def matchable(path: str) -> str:
    """The path as the expressions see it: a character for each byte, as in git."""
    try:
        return octets(path).replace("\0", "\1")
    except UnicodeEncodeError:  # a lone surrogate that stands for no byte
        return octets(path.encode("utf-8", "replace").decode()).replace("\0", "\1")


def expressions(globs: Sequence[str]) -> list[str]:
    """A path is covered by `globs` if one of these matches the whole of it."""
    return [_expression(matchable(line)) for glob in globs for line in _lines(glob)]


def _expression(line: str) -> str:
    pattern = Pattern(line, 0, fold_case=False)
    if pattern.negated:
        raise OptionError("a server takes no pattern that starts with '!': use --exclude as well")
    segments = _segments(pattern.glob)
    if segments is None:
        return "/"  # no path is that
    parts = [] if pattern.anchored else ["([^/]+/)*"]
    for position, atoms in enumerate(segments, 1):
        last = position == len(segments)
        if len(atoms) > 1 and set(atoms) == {_STAR}:
            parts.append("[^/]+" if last else "([^/]+/)*")
        else:
            parts += [*map(_atom, atoms), "" if last else "/"]
    return "".join(parts) + ("/.+" if pattern.folders_only else "(/.+)?")


@lru_cache(maxsize=1024)
def _atom(atom: str) -> str:
    """The dialects differ in their classes and escapes, so list the characters that it takes."""
    if atom == _STAR:
        return atom
    matches = re.compile(atom, re.ASCII | re.DOTALL).fullmatch
    ranges = []
    for is_taken, run in groupby(map(chr, range(1, 256)), lambda letter: bool(matches(letter))):
        if is_taken:
            first, *rest = map(_escaped, run)
            ranges.append(f"{first}-{rest[-1]}" if rest else first)
    return f"[{''.join(ranges)}]" if ranges else "//"


def _escaped(letter: str) -> str:
    return "\\" + letter if letter.isascii() and not letter.isalnum() else letter
