"""Which sub-project a file is in: the nearest folder above it that has a manifest."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_MANIFEST = re.compile(
    r"""package\.json|deno\.jsonc?|pyproject\.toml|setup\.(?:py|cfg)|pipfile|cargo\.toml|go\.mod
    |pom\.xml|build\.(?:gradle(?:\.kts)?|sbt|zig)|composer\.json|gemfile|package\.swift|mix\.exs
    |pubspec\.yaml|rebar\.config|dune-project|project\.(?:clj|toml)|deps\.edn|stack\.yaml
    |configure\.(?:ac|in)|vcpkg\.json|conanfile\.(?:py|txt)|module\.bazel|workspace\.bazel
    |.*\.(?:csproj|fsproj|vbproj|vcxproj|xcodeproj|gemspec|podspec|cabal|rockspec)""",
    re.VERBOSE,
)
# Many folders of one project have these too, so it takes more to make them a manifest.
_BUILD_FILES = frozenset(
    {"makefile", "gnumakefile", "cmakelists.txt", "meson.build", "requirements.txt"}
)
_DECLARES_PROJECT = re.compile(rb"^[ \t]*+project[ \t]*+\(", re.IGNORECASE | re.MULTILINE)
_LICENCES = ("license", "licence", "copying", "copyright")
_READ_LIMIT = 1 << 16


class Subprojects:
    """It looks at the disk, so that a manifest counts even if the walk's filters leave it out."""

    def __init__(self, arguments: Iterable[str]) -> None:
        places = [Path(os.path.abspath(argument)) for argument in arguments]  # noqa: PTH100
        folders = [place if place.is_dir() else place.parent for place in places]
        self._roots: dict[Path, Path | None] = {}
        try:
            top = Path(os.path.commonpath(folders))
        except ValueError:  # there are none, or they are on different drives
            return
        self._roots[top] = top if _has_manifest(top, outermost=True) else None

    def of(self, path: str) -> Path | None:
        """The root of the file's sub-project, or None if it is in none."""
        unknown: list[Path] = []
        folder = Path(os.path.abspath(path)).parent  # noqa: PTH100 (links must not be resolved)
        while folder not in self._roots and folder != folder.parent:
            unknown.append(folder)
            folder = folder.parent
        root = self._roots.get(folder)
        for folder in reversed(unknown):
            root = self._roots[folder] = folder if _has_manifest(folder, root is None) else root
        return root


def _has_manifest(folder: Path, outermost: bool) -> bool:
    try:
        names = {child.name.lower(): child for child in folder.iterdir()}
    except OSError:
        return False
    if any(map(_MANIFEST.fullmatch, names)):
        return True
    if _BUILD_FILES.isdisjoint(names):
        return False
    if outermost or any(name.startswith(_LICENCES) for name in names):
        return True
    return any(
        _declares_project(names[name])
        for name in ("cmakelists.txt", "meson.build")
        if name in names
    )


def _declares_project(file: Path) -> bool:
    try:
        if file.is_symlink() or not file.is_file():
            return False
        with file.open("rb") as opened:
            return _DECLARES_PROJECT.search(opened.read(_READ_LIMIT)) is not None
    except OSError:
        return False
