"""`packed_related`: within each sub-project, code that belongs together shares a pack.

`survey` reads each file, `Subprojects` says which project it is in, and `Subproject` links the
blocks of one project by their imports and names, and has `clustering` group them.
"""

import os
import posixpath
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path

from seamline.deferred import lazy
from seamline.lines import on_one_line
from seamline.notices import OnNotice
from seamline.packing.clustering import cluster
from seamline.packing.frames import Binder, Block
from seamline.packing.split import Splitter
from seamline.records import Pack, Source, Unit
from seamline.sources.languages import kind_of
from seamline.structure import symbols
from seamline.structure.engines import Engine
from seamline.structure.imports import (
    HEADER_EXTENSIONS,
    Guesses,
    ImportResolver,
    family,
    find_imports,
)
from seamline.structure.occurrences import Occurrences
from seamline.structure.symbols import Definition, Symbol
from seamline.structure.units import Structure, descend

_MANIFEST = lazy(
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
_DECLARES_PROJECT = lazy(rb"^[ \t]*+project[ \t]*+\(", re.IGNORECASE | re.MULTILINE)
_LICENCES = ("license", "licence", "copying", "copyright")
_READ_LIMIT = 1 << 16

# The context of a part of a file may take one in this many of the pack's tokens.
_CONTEXT_SHARE = 16
_MOST_HEADS = 16

# The weights of links. Shared names weigh less than an import, however many there are.
_IMPORT, _ALL_NAMES, _ONE_NAME = 100, 30, 12
# A name that more files define says little about which one is meant.
_MOST_DEFINERS = 3


@dataclass(frozen=True, slots=True)
class Item:
    """A block, with the names in it. Only a part of a file has `heads` and `calls`."""

    block: Block
    imports: list[Guesses]
    mentions: frozenset[str]
    heads: list[str]
    calls: list[str]


@dataclass(frozen=True, slots=True)
class Survey:
    """What packing needs to know of one file: its blocks, and what it defines."""

    items: list[Item]
    definitions: list[Definition]


def survey(splitter: Splitter, source: Source, id_path: str, on_notice: OnNotice) -> Survey:
    """Split a file into blocks, and find what each imports, mentions and calls."""
    if not (shown := splitter.shown(source, on_notice)):
        return Survey([], [])
    source, kind = shown, kind_of(source.language)
    structure = Structure(()) if kind == "prose" else Engine().parse(source, on_notice)
    reserve = splitter.binder.size // _CONTEXT_SHARE
    blocks = splitter.split(source, id_path, on_notice, structure, reserve)
    items, names = [], Occurrences(source.text, structure.units, source.language)
    for block, heads in zip(blocks, _heads(source, structure, blocks), strict=True):
        code = block.chunk.text if kind == "code" else ""
        imports = find_imports(block.chunk.text, source.language)
        calls = [] if block.whole or not code else names.called(block.chunk.start, block.chunk.end)
        items.append(Item(block, imports, symbols.mentions(code, source.language), heads, calls))
    defined = symbols.symbols_of(
        source.text, structure.units if kind == "code" else (), source.language
    )
    return Survey(items, [symbol.definition() for symbol in defined])


def _heads(source: Source, structure: Structure, blocks: list[Block]) -> list[list[str]]:
    """For each block, the heads of the units that are open at its start, outermost first."""
    units = (unit for unit, _ in descend(structure.units))
    upcoming = next(units, None)
    opened: list[Unit] = []
    heads = []
    for block in blocks:
        start = block.chunk.start
        while upcoming and upcoming.start < start:
            if upcoming.end > start:
                opened.append(upcoming)
            upcoming = next(units, None)
        opened = [unit for unit in opened[-_MOST_HEADS:] if unit.end > start]
        heads.append([line for unit in opened if (line := Symbol(source.text, unit).head)])
    return heads


class Subproject:
    """Packs the files of one sub-project, given in path order under their absolute POSIX paths."""

    def __init__(self, files: Sequence[tuple[str, Survey]], binder: Binder) -> None:
        self._binder = binder
        self._paths = [path for path, _ in files]
        self._chunks = [survey.items[0].block.chunk for _, survey in files]
        self._items: list[Item] = []
        self._file_of: list[int] = []
        self._items_of: list[range] = []
        named: dict[tuple[str, str], list[tuple[int, Definition]]] = defaultdict(list)
        for file, (_, survey) in enumerate(files):
            self._items_of.append(range(len(self._items), len(self._items) + len(survey.items)))
            self._items += survey.items
            self._file_of += [file] * len(survey.items)
            for definition in survey.definitions:
                named[self._family(file), definition.name].append((file, definition))
        self._definers = {key: symbols.by_file(found) for key, found in named.items()}
        resolver = ImportResolver(self._paths, [chunk.language for chunk in self._chunks])
        self._imports = [
            {found for guesses in item.imports for found in resolver.resolve(file, guesses)}
            - {file}
            for file, item in zip(self._file_of, self._items, strict=True)
        ]
        self._imported_by = [
            set().union(*(self._imports[n] for n in own)) for own in self._items_of
        ]

    def packs(self) -> Iterator[Pack]:
        """Whole files share packs with whole files, and parts with parts."""
        blocks = [self._with_context(number) for number in range(len(self._items))]
        links, pairs = self._links(), list(self._header_pairs())
        bins: list[list[int]] = []
        for whole in (True, False):
            numbers = [number for number, block in enumerate(blocks) if block.whole == whole]
            place = {number: index for index, number in enumerate(numbers)}
            found = cluster(
                [blocks[number].cost for number in numbers],
                [{place[n]: w for n, w in links[own].items() if n in place} for own in numbers],
                [(place[a], place[b]) for a, b in pairs if whole and a in place and b in place],
                self._binder.room,
            )
            bins += [sorted(numbers[index] for index in held) for held in found]
        for held in sorted(bins):
            yield from self._binder.bind_all(blocks[number] for number in held)

    def _family(self, file: int) -> str:
        return family(self._chunks[file].language)

    def _links(self) -> list[Counter[int]]:
        names: Counter[tuple[int, int]] = Counter()
        for user, definers in self._uses():
            for file in definers:
                names[user, self._item_with(file, definers[file])] += _ONE_NAME // len(definers)
        weights = Counter({pair: min(weight, _ALL_NAMES) for pair, weight in sorted(names.items())})
        for user, files in enumerate(self._imports):
            for file in sorted(files):
                own = self._items_of[file]
                # Only the ends of a split file can have room for company.
                for number in {own[0], own[-1]}:
                    weights[user, number] += _IMPORT
        links: list[Counter[int]] = [Counter() for _ in self._items]
        for (first, second), weight in weights.items():
            links[first][second] += weight
            links[second][first] += weight
        return links

    def _uses(self) -> Iterator[tuple[int, dict[int, Definition]]]:
        for user, (file, item) in enumerate(zip(self._file_of, self._items, strict=True)):
            kind = self._family(file)
            for name in item.mentions:
                definers = self._definers.get((kind, name))
                if definers and len(definers) <= _MOST_DEFINERS and file not in definers:
                    yield user, definers

    def _item_with(self, file: int, definition: Definition) -> int:
        own = self._items_of[file]
        start = definition.unit.start
        place = bisect_right(own, start, key=lambda number: self._items[number].block.chunk.end)
        return own[min(place, len(own) - 1)]

    def _header_pairs(self) -> Iterator[tuple[int, int]]:
        """Each header with the source of its name: one beside it, else one that includes it."""
        headers: dict[str, list[int]] = defaultdict(list)
        stems = [posixpath.splitext(path)[0] for path in self._paths]
        for file, path in enumerate(self._paths):
            if path.lower().endswith(HEADER_EXTENSIONS):
                headers[stems[file]].append(file)
        is_header = set(chain.from_iterable(headers.values()))
        beside, apart = [], []
        for file, stem in enumerate(stems):
            if self._family(file) == "c" and file not in is_header:
                name = posixpath.basename(stem)
                beside += [(header, file) for header in headers.get(stem, ())]
                included = sorted(self._imported_by[file] & is_header)
                apart += [(h, file) for h in included if posixpath.basename(stems[h]) == name]
        return ((self._items_of[a][0], self._items_of[b][0]) for a, b in beside + apart)

    def _with_context(self, number: int) -> Block:
        """The block, with its enclosing heads and the signatures that it calls, as room allows."""
        item, binder = self._items[number], self._binder
        heads = [on_one_line("inside:", head) for head in item.heads]
        signatures = [f"calls: {line}" for line in self._signatures(number)]
        spare = binder.room - item.block.cost
        budget = min(spare, max(binder.size // _CONTEXT_SHARE, spare // 4))
        wanted, used = [], 0
        for line in [*reversed(heads), *signatures]:  # outer heads are shed first
            used += binder.counter.count(line) + 1
            if used > budget:
                break
            wanted.append(line)
        while wanted:
            lines = [*reversed(wanted[: len(heads)]), *wanted[len(heads) :]]
            chunk = replace(item.block.chunk, context="".join(f"{line}\n" for line in lines))
            tokens = binder.counter.count(chunk.context + chunk.text)
            block = binder.block(replace(chunk, tokens=tokens))
            if block.cost <= binder.room:
                return block
            wanted.pop()
        return item.block

    def _signatures(self, number: int) -> Iterator[str]:
        """By turns from the rest of its own file and from other files, each in order of use."""
        file, chunk = self._file_of[number], self._items[number].block.chunk
        own, others = list[str](), list[str]()
        for name in self._items[number].calls:
            definers = self._definers.get((self._family(file), name), {})
            # Two files are at most a prototype and its definition.
            found = symbols.resolve(
                file, definers, most_files=2, needs_body=False, imported=self._imported_by[file]
            )
            if found is None:
                continue
            definition = definers[found]
            in_sight = found == file and chunk.start <= definition.unit.start < chunk.end
            if definition.is_callable and not in_sight:
                path = posixpath.basename(self._paths[found])
                line = on_one_line(f"{path}:{definition.unit.start_line}:", definition.head)
                (own if found == file else others).append(line)
        return filter(None, chain.from_iterable(zip_longest(own, others)))


class Subprojects:
    """Finds the sub-project of each file, by the nearest manifest above it.

    It looks at the disk, so that a manifest counts even if the walk's filters leave it out.
    """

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
