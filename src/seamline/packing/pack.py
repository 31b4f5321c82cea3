"""`pack`: from paths to packs by the chosen strategy, and the folder they are written to."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from seamline.chunking.files import map_files, told_apart
from seamline.deferred import lazy
from seamline.errors import OptionError
from seamline.notices import OnNotice, log_notice
from seamline.packing.frames import STYLES, Binder, Frame
from seamline.packing.settings import Settings, make_settings
from seamline.packing.split import Splitter
from seamline.parallel import job_count
from seamline.records import Notice, Pack
from seamline.sources.entries import MAX_FILE_SIZE, Entry, WalkOptions
from seamline.sources.extract.converters import Converters
from seamline.sources.generated import without_generated
from seamline.sources.walk import PathName, names_of, walk
from seamline.tokens import TokenizerSpec

if TYPE_CHECKING:
    from seamline.packing.library import SettingsOf


_PACK_NAME = lazy(r"pack-\d{5,}\.(?:xml|md)")
_OPENINGS = tuple(style.opening.encode() for style in STYLES.values())


def pack(
    paths: PathName | Iterable[PathName],
    *,
    preset: str = "balanced",
    strategy: str | None = None,
    size: int | None = None,
    overlap: int | str | None = None,
    lines: int | None = None,
    context_window: int | None = None,
    fraction: float | None = None,
    style: str = "xml",
    line_numbers: bool | None = None,
    tokenizer: TokenizerSpec | None = None,
    query: str | None = None,
    diff: str | None = None,
    redact: bool = True,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    hidden: bool = False,
    no_ignore: bool = False,
    follow: bool = False,
    max_file_size: int = MAX_FILE_SIZE,
    encoding: str | None = None,
    extract: bool | None = None,
    converters: Converters | None = None,
    jobs: int | None = None,
    on_notice: OnNotice | None = None,
) -> Iterator[Pack]:
    """Files and folders as packs of at most `size` tokens each, frame included.

    `strategy` and `size` default to the preset's, and `overlap` to 10%. With a `query` there is at
    most one pack. `diff` packs what changed since that git revision, with the code around it.
    `redact` masks secrets and withholds credential files. Wrong options raise at the call.
    `encoding` is that of files that are not UTF-8, which is otherwise guessed.
    Reports go to `on_notice`, or to `logging`.
    """
    on_notice = log_notice if on_notice is None else on_notice
    settings = make_settings(
        on_notice,
        preset=preset,
        strategy=strategy,
        size=size,
        overlap=overlap,
        lines=lines,
        context_window=context_window,
        fraction=fraction,
        style=style,
        line_numbers=line_numbers,
        tokenizer=tokenizer,
        query=query,
        redact=redact,
        is_diff=diff is not None,
    )
    names = names_of(paths)
    options = WalkOptions(
        include,
        exclude,
        hidden,
        no_ignore,
        max_file_size,
        follow=follow,
        encoding=encoding,
        extract=extract,
        converters=converters,
    )
    packer = Packer.of(settings, options, on_notice, jobs)
    if diff is not None:
        return packer.packs_of_change(names, diff)
    entries = walk(names, options, on_notice)
    return packer.packs(names, without_generated(entries, options, on_notice))


@dataclass(frozen=True)
class Packer:
    """Packs the entries of a walk, which its caller may have thinned out."""

    splitter: Splitter
    options: WalkOptions
    on_notice: OnNotice
    jobs: int

    @classmethod
    def of(
        cls,
        settings: Settings,
        options: WalkOptions,
        on_notice: OnNotice,
        jobs: int | None = None,
        relative: bool = False,
    ) -> "Packer":
        binder = Binder(settings.frame, settings.tokenizer, settings.size)
        binder.check_size()
        return cls(Splitter(settings, binder, relative), options, on_notice, job_count(jobs))

    @property
    def binder(self) -> Binder:
        return self.splitter.binder

    def packs(
        self,
        paths: Sequence[str],
        entries: Iterable[Entry],
        settings_of: "SettingsOf | None" = None,
    ) -> Iterator[Pack]:
        """`entries` come from a walk of `paths`. `settings_of` chooses the indexes of a query."""
        settings, entries = self.splitter.settings, told_apart(paths, entries)
        if settings.query is not None:
            from seamline.packing.library import Library
            from seamline.packing.query import pack_for_query

            library = partial(
                Library, paths, entries, self.options, self.on_notice, settings_of, settings.redact
            )
            return pack_for_query(settings.query, library, self.binder, self.on_notice)
        if settings.strategy.grouping == "related":
            return self._related(paths, entries)
        files = map_files(self.splitter, entries, self.options, self.on_notice, jobs=self.jobs)
        blocks = (block for _, found in files for block in found or ())
        if settings.strategy.grouping == "alone":
            return (self.binder.bind([block]) for block in blocks)
        return self.binder.in_order(blocks)

    def packs_of_change(self, paths: Sequence[str], rev: str) -> Iterator[Pack]:
        """What changed below `paths` since `rev`. A wrong path or revision raises at the call."""
        from seamline.packing.diff import DiffPacker
        from seamline.sources.changes import changes_in
        from seamline.sources.scope import Scope

        redact = self.splitter.settings.redact
        scopes = [Scope(path, self.options, rev, self.on_notice, prose=True) for path in paths]

        def packs() -> Iterator[Pack]:
            done: set[Path] = set()  # one path may lie in another
            for scope in scopes:
                changes = changes_in(scope, redact, scope.hearing(self.on_notice))
                changes = [c for c in changes if Path(c.entry.path).resolve() not in done]
                done.update(Path(change.entry.path).resolve() for change in changes)
                packer = DiffPacker(scope, self.binder, redact, self.on_notice, jobs=self.jobs)
                yield from (found.pack() for found in packer.packs(changes))
            if not done:
                self.on_notice(Notice("", "fallback", f"nothing to pack changed since {rev}"))

        return packs()

    def _related(self, paths: Sequence[str], entries: Iterable[Entry]) -> Iterator[Pack]:
        from seamline.packing.related import Subproject, Subprojects, Survey, survey

        subprojects, task = Subprojects(paths), partial(survey, self.splitter)
        projects: dict[Path | None, list[tuple[str, Survey]]] = defaultdict(list)
        for entry, found in map_files(task, entries, self.options, self.on_notice, jobs=self.jobs):
            if found and found.items:
                place = Path(os.path.abspath(entry.path)).as_posix()  # noqa: PTH100
                projects[subprojects.of(entry.path)].append((place, found))
        for files in projects.values():
            yield from Subproject(files, self.binder).packs()


class PackFolder:
    """An output folder with one file for each pack. It overwrites nothing but earlier packs."""

    def __init__(self, path: str, frame: Frame) -> None:
        self._folder, self._extension = Path(path), frame.extension
        if self._folder.exists() and not self._folder.is_dir():
            raise OptionError(f"{path} is a file; -o takes a folder, which gets one file a pack")
        children = self._folder.iterdir() if self._folder.exists() else ()
        self._earlier = {child for child in children if _PACK_NAME.fullmatch(child.name)}
        for file in sorted(self._earlier):
            if not _is_pack(file):
                raise OptionError(f"{file} is not a pack; move it, or choose another folder")

    def holds(self, entry: Entry) -> bool:
        """Whether a walk came upon our own output, which must not be packed in turn."""
        folder, name = os.path.split(entry.path)
        return bool(_PACK_NAME.fullmatch(name)) and Path(folder).resolve() == self._folder.resolve()

    def write(self, packs: Iterable[Pack]) -> Iterator[Pack]:
        """Write each pack and pass it on. At the end, what is left of an earlier run goes."""
        self._folder.mkdir(parents=True, exist_ok=True)
        for number, pack in enumerate(packs, 1):
            file = self._folder / f"pack-{number:05}.{self._extension}"
            file.write_bytes(pack.text.encode("utf-8", "backslashreplace"))
            self._earlier.discard(file)
            yield pack
        for file in self._earlier:
            file.unlink(missing_ok=True)


def _is_pack(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as opened:
        start = opened.read(64)
    return not start or start.startswith(_OPENINGS)  # a full disk leaves an empty one
