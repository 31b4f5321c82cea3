"""What a model may see of a folder: only what a walk sees. Triage and MCP share it."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from seamline.errors import InputError
from seamline.lines import split_lines
from seamline.notices import unheard
from seamline.packing.frames import line_prefix
from seamline.records import Source
from seamline.sources import Entry, WalkOptions, find, read, walk

_LONGEST_PATH = 4096


class OutOfSight(InputError):
    """Its message is the same whatever the cause, so that it tells nothing about hidden files."""

    def __init__(self, path: str) -> None:
        super().__init__(f"no readable file {path[:200]!r} here; give a path that was listed")


class Tree:
    """The files below `root`, or `root` alone if it is a file, under their relative POSIX paths."""

    def __init__(self, root: str, options: WalkOptions) -> None:
        self._root, self._options = root, options
        self._entries()  # a missing root is an error now

    def source(self, path: str) -> Source:
        """The file at `path`, which is below the root or absolute."""
        entry = self._find(path) if len(path) <= _LONGEST_PATH and "\0" not in path else None
        if not (source := entry and self._read(entry)):
            raise OutOfSight(path)
        return source

    def sources(self, below: str = "") -> Iterator[Source]:
        """Every file, or those at or below a relative path. Each is read: content can hide it."""
        parts = PurePosixPath(below).parts
        for entry in self._entries():
            if PurePosixPath(entry.relative).parts[: len(parts)] == parts and (
                source := self._read(entry)
            ):
                yield source

    def children(self, folder: str = "") -> list[str]:
        """The names in a folder. Those of folders end with `/`."""
        parts = PurePosixPath(folder).parts
        names: dict[str, None] = {}
        for entry in self._entries():
            own = PurePosixPath(entry.relative).parts
            if len(own) > len(parts) and own[: len(parts)] == parts:
                name = own[len(parts)] + "/" * (len(own) > len(parts) + 1)
                if name not in names and self._read(entry):
                    names[name] = None
        return list(names)

    def _entries(self) -> Iterator[Entry]:
        return walk([self._root], self._options, unheard)

    def _find(self, path: str) -> Entry | None:
        if Path(self._root).is_dir():
            return find(self._root, path, self._options)
        return next((entry for entry in self._entries() if entry.relative == path), None)

    def _read(self, entry: Entry) -> Source | None:
        source = read(entry, self._options, unheard)
        return source and Source(entry.relative, source.text, source.language)


def excerpt(source: Source, first: int, last: int, limit: int) -> str:
    """Numbered lines, in about `limit` characters. If some are left, it says where to go on."""
    lines = split_lines(source.text)
    if not 1 <= first <= min(last, len(lines)):
        raise InputError(f"there are no lines {first} to {last}; the file has {len(lines)}")
    shown: list[str] = []
    for number, line in enumerate(lines[first - 1 : last], first):
        if len(line) > limit and shown:
            return "".join(shown) + f"[cut short: go on at line {number}]"
        rest = "[line cut short]\n" if len(line) > limit else ""
        shown.append(line_prefix(number) + line[:limit] + rest)
        limit -= len(shown[-1])
    return "".join(shown)
