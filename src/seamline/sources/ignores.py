"""The ignore rules in force in a folder: those of its own files and of the folders above it."""

from collections.abc import Iterable
from typing import NamedTuple

from seamline.sources.patterns import Pattern, Patterns, pattern_lines

# From the weakest to the strongest. Among files of one name, the deeper is the stronger.
IGNORE_FILES = (".gitignore", ".ignore", ".seamlineignore")
IGNORED = "ignored by "


class _Layer(NamedTuple):
    strength: int
    origin: str
    offset: int  # the length of its folder's path, which its patterns do not see
    patterns: Patterns


class Ignores:
    """Rules for paths that are given as octets, all from one top folder."""

    def __init__(self, layers: Iterable[_Layer] = (), fold_case: bool = False) -> None:
        self._layers = sorted(layers, key=lambda layer: -layer.strength)
        self._fold_case = fold_case

    def adding(self, origin: str, folder: str, data: bytes) -> "Ignores":
        """These rules and the file `origin` that governs `folder` ("" or ending in a slash)."""
        strength = IGNORE_FILES.index(origin) if origin in IGNORE_FILES else 0
        patterns = Patterns(pattern_lines(data), self._fold_case)
        layer = _Layer(strength, origin, len(folder), patterns)
        return Ignores([layer, *self._layers], self._fold_case)

    def in_new_repository(self, fold_case: bool) -> "Ignores":
        """Git's rules end where another repository starts; the other files' rules go on."""
        return Ignores((layer for layer in self._layers if layer.strength), fold_case)

    def cause(self, path: str, is_folder: bool) -> str | None:
        """Why `path` is ignored, or None if it is not."""
        found = self._ignoring(path, is_folder)
        return found and f"{IGNORED}{found[0].origin} (--no-ignore takes it)"

    def admit(self, folder: str) -> None:
        """Drop the rules that ignore a folder which the user named: `*` would also empty it."""
        while found := self._ignoring(folder, True):
            found[0].patterns.remove(found[1])

    def _ignoring(self, path: str, is_folder: bool) -> tuple[_Layer, Pattern] | None:
        name = path.rpartition("/")[2]
        for layer in self._layers:
            if pattern := layer.patterns.last_match(path[layer.offset :], name, is_folder):
                return None if pattern.negated else (layer, pattern)
        return None
