"""Path patterns as in .gitignore: those of ignore files, and of `include` and `exclude`.

Git matches bytes, so patterns and paths are held as `octets`: one character for each byte.
"""

from __future__ import annotations

import itertools
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from seamline.decoding import decode
from seamline.deferred import lazy
from seamline.errors import OptionError
from seamline.notices import IGNORED

_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
STAR = "[^/]*"
_GLOB_MARKS = frozenset("*?[\\")
_AS_STARS = str.maketrans("?[]\\", "****")

# From the weakest to the strongest. Among files of one name, the deeper is the stronger.
IGNORE_FILES = (".gitignore", ".ignore", ".seamlineignore")

_BRACES = lazy(r"\{([^{},]*+,[^{}]*+)\}")
_LIST_ITEM = lazy(r"(?:\\.|\{[^{}]*+\}|\[[^\[\]]*+\]|[^,])++", re.DOTALL)
_WILDCARD = lazy(r"[*?\[\\{]")


class Ignores:
    """Says which paths the ignore files leave out. Paths are octets, all from one top folder.

    As in git, git's own rules do not hold for what `is_tracked`: a file, or a folder with one.
    """

    def __init__(
        self,
        layers: Iterable[_Layer] = (),
        fold_case: bool = False,
        is_tracked: Callable[[str], bool] = lambda _: False,
        covering: _Layer | None = None,  # git's rules, if they ignore a folder above
    ) -> None:
        self._layers = sorted(layers, key=lambda layer: -layer.strength)
        self._fold_case, self._is_tracked, self._covering = fold_case, is_tracked, covering

    def adding(self, file: str, folder: str, data: bytes, committed: bool = False) -> Ignores:
        """These rules and the ignore `file` that governs `folder` ("" or ending in a slash)."""
        strength = IGNORE_FILES.index(file) if file in IGNORE_FILES else 0
        patterns = Patterns(_pattern_lines(data), self._fold_case)
        may_widen = strength > 0 and b"!" in data
        only_narrows = may_widen and (committed or self._is_tracked(folder + file))
        layers = [_Layer(strength, file, len(folder), patterns, only_narrows), *self._layers]
        return Ignores(layers, self._fold_case, self._is_tracked, self._covering)

    def in_new_repository(self, fold_case: bool, is_tracked: Callable[[str], bool]) -> Ignores:
        """Git's rules end where another repository starts; the other files' rules go on."""
        return Ignores((layer for layer in self._layers if layer.strength), fold_case, is_tracked)

    def inside(self, folder: str) -> Ignores:
        """The rules in a folder, which may have been entered only for its tracked files."""
        found = self._layers and self._ignoring(folder, True)
        return Ignores(self._layers, self._fold_case, self._is_tracked, found[0]) if found else self

    def cause(self, path: str, is_folder: bool) -> str | None:
        """Why `path` is ignored, or None if it is not."""
        found = self._layers and self._ignoring(path, is_folder)
        layer = found[0] if found else self._covering
        if layer is None or (not layer.strength and self._is_tracked(path)):
            return None
        return f"{IGNORED}{layer.file} (--no-ignore takes it)"

    def admit(self, folder: str) -> None:
        """Drop the rules that ignore a folder which the user named: `*` would also empty it."""
        while found := self._ignoring(folder, True):
            found[0].patterns.remove(found[1])

    def _ignoring(self, path: str, is_folder: bool) -> tuple[_Layer, Pattern] | None:
        name = path.rpartition("/")[2]
        only_git = False
        for layer in self._layers:
            if only_git and layer.strength:
                continue
            if pattern := layer.patterns.last_match(path[layer.offset :], name, is_folder):
                if not pattern.negated:
                    return layer, pattern
                if not layer.only_narrows:
                    return None
                only_git = True
        return None


class _Layer(NamedTuple):
    """The patterns of one ignore file, and how they rank among the others."""

    strength: int  # 0 for git's own rules
    file: str
    offset: int  # the length of its folder's path, which its patterns do not see
    patterns: Patterns
    only_narrows: bool  # it came with the repository, so its `!` cannot undo git's rules


def _pattern_lines(data: bytes) -> list[str]:
    """The patterns of an ignore file, less comments and the trailing spaces that are unescaped."""
    # PowerShell's `>` writes UTF-16. Where the encoding is a guess, the bytes count, as in git.
    if (decoded := decode(data)) and decoded.kind != "fallback":
        data = decoded.text.encode()
    lines, end = [], "\n" if b"\n" in data else "\r"
    for line in data.removeprefix(b"\xef\xbb\xbf").decode("latin-1").split(end):
        line = line.removesuffix("\r")
        bare = line.rstrip(" ")
        if bare and not bare.startswith("#"):
            escaped = (len(bare) - len(bare.rstrip("\\"))) % 2
            lines.append(line[: len(bare) + escaped])
    return lines


class Filters:
    """Tests POSIX paths below a folder. With that `root`, a pattern may be a path through it."""

    def __init__(
        self, include: Sequence[str], exclude: Sequence[str], root: str | None = None
    ) -> None:
        self._include, self._exclude = (
            _Globs(globs, root) if globs else None for globs in (include, exclude)
        )

    def wants(self, relative: str, is_folder: bool = False) -> bool:
        if self._exclude and self._exclude.covers(relative, is_folder):
            self._exclude.tick_off(relative, is_folder)
            return False
        return is_folder or not self._include or self._include.covers(relative, False)

    def took(self, relative: str) -> None:
        """Note a file that passed the walk's other rules too."""
        if self._include:
            self._include.tick_off(relative, False)

    def unmatched(self) -> set[tuple[str, str]]:
        """The flag and the pattern, for each that has had no effect so far."""
        both = (("--include", self._include), ("--exclude", self._exclude))
        return {(flag, glob) for flag, globs in both if globs for glob in globs.unmatched}


class _Globs:
    """The patterns of one flag, and which of them have matched nothing so far."""

    def __init__(self, globs: Sequence[str], root: str | None) -> None:
        lines = {
            glob: [octets(line) for form in rooted([glob], root) for line in expanded(form)]
            for glob in globs
        }
        self._patterns = Patterns(line for glob in globs for line in lines[glob])
        self.unmatched = {glob: Patterns(own) for glob, own in lines.items() if glob[:1] != "!"}

    def covers(self, path: str, is_folder: bool) -> bool:
        return _covers(self._patterns, octets(path), is_folder)

    def tick_off(self, path: str, is_folder: bool) -> None:
        for glob, own in list(self.unmatched.items()):
            if _covers(own, octets(path), is_folder):
                del self.unmatched[glob]


def _covers(patterns: Patterns, path: str, is_folder: bool) -> bool:
    """Whether the patterns match `path`, or else the nearest folder above it that any matches."""
    while path:
        parent, _, name = path.rpartition("/")
        if pattern := patterns.last_match(path, name, is_folder):
            return not pattern.negated
        path, is_folder = parent, True
    return False


def path_filter(include: Sequence[str] = (), exclude: Sequence[str] = ()) -> Callable[[str], bool]:
    """A test of whether a file's POSIX path below the root passes `include` and `exclude`."""
    return Filters(include, exclude).wants


def expanded(glob: str) -> list[str]:
    """The .gitignore patterns that `glob` may stand for.

    Git knows neither `.`, `./src`, `*.{c,h}`, `*.log,*.csv` nor `src\\db.py`, and would not take
    `app/[id]` for the folder of that name.
    """
    lines = []
    for item in _items(glob):
        sign, item = _signed(item)
        pieces = _BRACES.split(item)
        choices = [piece.split(",") if at % 2 else [piece] for at, piece in enumerate(pieces)]
        if math.prod(map(len, choices)) > 1000:
            raise OptionError(f"the braces in {glob!r} make over 1,000 patterns: use * instead")
        for choice in (*map("".join, itertools.product(*choices)), item):
            slashed = choice if choice.startswith("\\") else choice.replace("\\", "/")
            for form in (choice, slashed, slashed.replace("[", "\\[")):
                lines.append(sign + _without_dots(form))
    return list(reversed(dict.fromkeys(reversed(lines))))  # the last match decides


def rooted(globs: Sequence[str], root: str | None) -> tuple[str, ...]:
    """`globs`, each followed by its form below the folder `root` if it is a path that leads there.

    A shell completes `pack src --exclude src/gen` from the working folder, not from `src`.
    """
    found = []
    for glob in globs:
        found.append(glob)
        for sign, item in map(_signed, _items(glob) if root is not None else ()):
            found += [sign + below for below in itertools.islice(_below(item, root or ""), 1)]
    return tuple(found)


def singles_out(include: Iterable[str], path: str) -> bool:
    """Whether a pattern spells out this very file, with no wildcard."""
    whole = "/" + path.replace("\\", "/")
    lines = ("/" + line.lstrip("/") for glob in include for line in expanded(glob))
    return any(whole.endswith(line) or line.endswith(whole) for line in lines)


def _items(glob: str) -> list[str]:
    """A name may hold a comma, so the whole counts as well as its items."""
    items = [item.strip() for item in _LIST_ITEM.findall(glob)] if "," in glob else []
    return [glob, *(item for item in items if item and item != glob)]


def _signed(glob: str) -> tuple[str, str]:
    return ("!", glob[1:]) if glob.startswith("!") else ("", glob)


def _without_dots(glob: str) -> str:
    plain = re.sub(r"(?:^|/)\.(?=/|$)|/(?=/)", "", glob)
    return "*" if plain != glob and plain in ("", "/") else plain


def _below(glob: str, root: str) -> Iterator[str]:
    """Readings of `glob` as a path, unless it names something below `root` as it stands."""
    path = Path(os.path.expanduser(glob))  # noqa: PTH111 (never raises)
    fixed = Path(*itertools.takewhile(lambda part: not _WILDCARD.search(part), path.parts))
    is_plain = ".." not in path.parts
    as_it_stands = Path(root, *fixed.parts[bool(fixed.anchor) :])
    if not fixed.name or "\0" in glob or (is_plain and os.path.lexists(as_it_stands)):
        return
    slash = "/" * glob.endswith("/")
    tops = (Path(os.path.abspath(root)), Path(os.path.realpath(root)))  # noqa: PTH100
    whole = Path(os.path.abspath(path))  # noqa: PTH100
    for top in tops:
        if whole == top and (path.is_absolute() or os.path.lexists(fixed)):
            yield "*"
        elif whole.is_relative_to(top) and whole != top and os.path.lexists(fixed):
            yield f"/{whole.relative_to(top).as_posix()}{slash}"
        # This reading holds from any working folder, as an index's stored patterns need.
        for depth in range(len(path.parts) - 1, 0, -1):
            if path.parts[:depth] == top.parts[-depth:]:
                yield f"/{'/'.join(path.parts[depth:])}{slash}"


def octets(text: str) -> str:
    if text.isascii():
        return text
    return text.encode("utf-8", "surrogateescape").decode("latin-1")


def from_octets(text: str) -> str:
    return text if text.isascii() else text.encode("latin-1").decode("utf-8", "surrogateescape")


class Patterns:
    """A list in which the last match decides, filed so that a name meets few of its patterns."""

    def __init__(self, lines: Iterable[str], fold_case: bool = False) -> None:
        self._by_name: dict[str, list[Pattern]] = {}
        self._by_extension: dict[str, list[Pattern]] = {}
        self._by_initial: dict[str, list[Pattern]] = {}
        self._others: list[Pattern] = []
        for rank, line in enumerate(lines):
            pattern = Pattern(line, rank, fold_case)
            self._shelf(pattern).append(pattern)

    def last_match(self, path: str, name: str, is_folder: bool) -> Pattern | None:
        """`path` is below the patterns' own folder and ends in `name`; both are octets."""
        key = name.lower()
        best = None
        for shelf in (
            self._by_name.get(key),
            self._by_extension.get(key.rpartition(".")[2]),
            self._by_initial.get(key[:1]),
            self._others,
        ):
            if shelf:
                for pattern in reversed(shelf):
                    if best and pattern.rank < best.rank:
                        break
                    if pattern.matches(path, name, is_folder):
                        best = pattern
                        break
        return best

    def remove(self, pattern: Pattern) -> None:
        self._shelf(pattern).remove(pattern)

    def _shelf(self, pattern: Pattern) -> list[Pattern]:
        folder, _, name = pattern.glob.lower().rpartition("/")
        if "[" in folder and "]" in name:  # that slash may be inside brackets
            return self._others
        first, *rest = name.translate(_AS_STARS).split("*")
        if not rest:
            return self._by_name.setdefault(name, [])
        if "." in rest[-1]:
            return self._by_extension.setdefault(name.rpartition(".")[2], [])
        return self._by_initial.setdefault(first[0], []) if first else self._others


class Pattern:
    """One line of an ignore file. Most are never tried, so each compiles on first use."""

    __slots__ = ("_flags", "_regex", "anchored", "folders_only", "glob", "negated", "rank")

    def __init__(self, line: str, rank: int, fold_case: bool) -> None:
        self.rank = rank
        self.negated = line.startswith("!")
        self.folders_only = line.endswith("/")
        glob = line.removeprefix("!").removesuffix("/")
        self.anchored = "/" in glob
        self.glob = glob.removeprefix("/")
        self._flags = re.ASCII | re.DOTALL | (re.IGNORECASE if fold_case else 0)
        self._regex: re.Pattern[str] | None = None

    def matches(self, path: str, name: str, is_folder: bool) -> bool:
        if self.folders_only and not is_folder:
            return False
        subject = path if self.anchored else name
        if self._regex is None:
            if not self._flags & re.IGNORECASE and _GLOB_MARKS.isdisjoint(self.glob):
                return subject == self.glob
            self._regex = re.compile(_translate(self.glob), self._flags)
        return self._regex.fullmatch(subject) is not None


def _translate(glob: str) -> str:
    """Every star but the last takes its shortest match for good, so matching cannot explode."""
    segments = segments_of(glob)
    if segments is None:
        return "(?!)"
    runs = [""]  # what stands between double stars
    for position, atoms in enumerate(segments, 1):
        last = position == len(segments)
        if len(atoms) > 1 and set(atoms) == {STAR}:
            runs.append("[^/]+" if last else "")
            continue
        pieces: list[list[str]] = [[]]
        for atom in atoms:
            if atom == STAR:
                pieces.append([])
            else:
                pieces[-1].append(atom)
        runs[-1] += _joined(["".join(piece) for piece in pieces], STAR) + ("" if last else "/")
    return _joined(runs, "(?:[^/]+/)*")


def _joined(pieces: list[str], gap: str) -> str:
    if len(pieces) == 1:
        return pieces[0]
    middle = "".join(f"(?>{gap}?{piece})" for piece in pieces[1:-1])
    return pieces[0] + middle + gap + pieces[-1]


def segments_of(glob: str) -> list[list[str]] | None:
    """A regex for each atom of each path segment, or None if the glob is ill-formed."""
    segments: list[list[str]] = [[]]
    at = 0
    try:
        while at < len(glob):
            if glob[at] == "[":
                atom, at = _brackets(glob, at + 1)
            elif glob[at] in "*?":
                atom, at = STAR if glob[at] == "*" else "[^/]", at + 1
            else:
                literal, at = _literal(glob, at)
                atom = re.escape(literal)
            if atom == "/":
                segments.append([])
            else:
                segments[-1].append(atom)
    except LookupError:  # open brackets, a final backslash or an unknown class: git matches nothing
        return None
    return segments


def _literal(glob: str, at: int) -> tuple[str, int]:
    at += glob[at] == "\\"
    return glob[at], at + 1


def _brackets(glob: str, at: int) -> tuple[str, int]:
    negated = glob[at] in "!^"
    at += negated
    members, previous = "", ""
    while not members or glob[at] != "]":
        close = glob.find("]", at + 2) if glob.startswith("[:", at) else -1
        if close > at + 2 and glob[close - 1] == ":":
            members += _CLASSES[glob[at + 2 : close - 1]]
            previous, at = "", close + 1
        elif glob[at] == "-" and previous and glob[at + 1] != "]":
            high, at = _literal(glob, at + 1)
            if previous <= high:
                members += f"{re.escape(previous)}-{re.escape(high)}"
            previous = ""
        else:
            previous, at = _literal(glob, at)
            members += re.escape(previous)
    return f"(?!/)[{'^' * negated}{members}]", at + 1
