"""The projects of a store: their names, their records, and where their files come from.

A `Target` is a project as a caller names it, and a `Project` is one as it is to be indexed. That
opens as a `FileSource`: a folder, a git revision, or the text that a store holds.
"""

import json
import os
import shlex
import stat
import time
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from hashlib import sha256
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple, Self
from zlib import crc32

from seamline.errors import OptionError
from seamline.home import home
from seamline.notices import OnNotice, unheard
from seamline.records import Chunk, Hit, Notice, Source
from seamline.sources.entries import Entry, WalkOptions
from seamline.sources.extract.formats import extension_of
from seamline.sources.generated import generated_cause
from seamline.sources.read import extraction_mark, read
from seamline.sources.selection import HISTORY_NAMES
from seamline.sources.walk import Trace, walk
from seamline.stores.base import FileState, FileText, Generation, JsonObject, Store

_SECOND = 10**9
_FINE_TICK, _COARSE_TICK = _SECOND // 20, 2 * _SECOND  # of file systems' clocks
STORE_SUFFIXES = ("", "-wal", "-shm", "-journal", "-lock", "-lock-journal", "-trace")
HUGE_FILES = 20_000  # more take minutes to index
# The work of a file, as bytes of text. Even an empty one costs some; a larger one is seldom text.
_LEAST_WORK, _MOST_WORK = 10_000, 1 << 20
# What marks the top of a source tree that has no version control, as a release's has none.
_TOP_FILES = (
    *("pyproject.toml", "setup.py", "package.json", "go.mod", "Cargo.toml", "pom.xml", "Gemfile"),
    *("composer.json", "configure.ac", "LICENSE", "LICENSE.md", "LICENSE.txt", "COPYING"),
)


class Place(NamedTuple):
    """A folder, file or git URL. `location` is its full name, with no credentials."""

    given: str
    location: str
    is_url: bool

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> "Place":
        given = os.fspath(path)
        if ":" in given and not os.path.exists(given):  # noqa: PTH110 (Path raises on odd names)
            from seamline.sources.revisions import is_url, public_url

            if is_url(given):
                return cls(given, public_url(given), True)
        return cls(given, "" if "\0" in given else os.path.realpath(given), False)

    @property
    def reached(self) -> str:
        """As it was given, unless the working folder has changed since."""
        is_same = self.is_url or not self.location or os.path.realpath(self.given) == self.location
        return self.given if is_same else self.location

    @property
    def label(self) -> str:
        """How to name it to the user."""
        return self.location if self.is_url else self.given

    @property
    def name(self) -> str:
        last = self.location.replace("\\", "/").rstrip("/").rpartition("/")[2]
        return last.rpartition(":")[2].removesuffix(".git") or "root"

    def check(self) -> None:
        if self.is_url or os.path.isdir(self.reached) or os.path.isfile(self.reached):  # noqa: PTH112, PTH113
            return
        from seamline.sources.revisions import public_url

        dashed = "; a URL cannot start with '-'" if self.given.startswith("-") else ""
        raise OptionError(f"no such folder, file or git URL: {public_url(self.given)!r}{dashed}")

    def has_work_tree(self) -> bool:
        folder = Path(self.location)
        is_bare = all((folder / name).exists() for name in ("HEAD", "objects", "refs"))
        return not self.is_url and not is_bare

    def revision(self, record: JsonObject | None, keeps: bool) -> str | None:
        """The revision to index when none is named. `keeps` holds a work tree at a stored one."""
        is_same = record and record["location"] == self.location
        rev = record["rev"] if record and is_same and (keeps or not self.has_work_tree()) else None
        return rev or (None if self.has_work_tree() else "HEAD")

    def top(self) -> Path | None:
        """The top of the repository or source tree that it lies in, if it lies in one."""
        if self.is_url:
            return None
        here = Path(self.location)
        folders = [folder for folder in (here, *here.parents) if not _is_common_ground(folder)]
        tops = (
            folder
            for names in (HISTORY_NAMES, _TOP_FILES)
            for folder in folders
            if any(os.access(folder / name, os.F_OK) for name in names)
        )
        return next(tops, None)

    def prefix(self) -> str:
        """What makes a path below it into one from its `top`: nothing, or folders and a slash."""
        here = Path(self.location)
        if not self.has_work_tree() or (top := self.top()) is None:
            return ""
        folder = here if here.is_dir() else here.parent
        return "".join(f"{name}/" for name in folder.relative_to(top).parts)

    def refuse_if_huge(self, options: WalkOptions) -> None:
        """Refuse a huge folder that is in no repository, as soon as its size shows."""
        if not self.has_work_tree() or self.top():
            return
        if next(islice(walk(self.reached, options, unheard), HUGE_FILES, None), None):
            raise OptionError(
                f"{self.location} is no repository and has over {HUGE_FILES:,} files, which would "
                "take minutes to index: name a folder in it, or if you mean all of it, first run "
                f"seamline index {shlex.quote(self.location)}"
            )

    def default_store(self, walk: WalkOptions | None = None) -> Path:
        """Its file in the cache folder or, given a `walk`, the one that is kept for that alone."""
        digest = sha256(self.location.encode("utf-8", "surrogatepass")).hexdigest()[:16]
        digest += f"-{sha256(ascii(walk).encode()).hexdigest()[:8]}" if walk else ""
        readable = "".join(letter for letter in self.name if letter.isascii() and letter.isalnum())
        return home() / "indexes" / f"{readable[:40]}-{digest}.sqlite"


def is_home_or_above(folder: Path) -> bool:
    """Whether it is the user's home folder, one above that, or the root of a file system."""
    user = os.path.realpath(os.path.expanduser("~"))  # noqa: PTH111 (never raises)
    return folder == folder.parent or Path(user).is_relative_to(folder)


def _is_common_ground(folder: Path) -> bool:
    """Whether unrelated trees lie in it, as they do in a home folder or in /tmp."""
    try:
        return is_home_or_above(folder) or bool(folder.stat().st_mode & stat.S_ISVTX)
    except (OSError, ValueError):
        return True


class Target(NamedTuple):
    """A project as a caller names it. What is None is left to the store's records."""

    place: Place | None
    name: str | None = None
    rev: str | None = None

    def name_in(self, records: Mapping[str, JsonObject]) -> str:
        """The name that it has among these projects, or would get.

        A new one has no name if it can, so that its ids are those of `seamline chunk` on any
        machine. It never takes over the project of another place, even one that has gone.
        """
        if self.name is not None or (place := self.place) is None:
            return self.name or ""
        for name, record in sorted(records.items()):
            if record["location"] == place.location:
                return name
        names = chain(["", place.name, place.location], (f"{place.name}-{n}" for n in count(2)))
        return next(name for name in names if name not in records)

    def known_name(self, store: Store, records: Mapping[str, JsonObject]) -> str:
        """`name_in`, for a project that must be in the store."""
        if (name := self.name_in(records)) in records:
            return name
        names = ", ".join(map(repr, sorted(records)[:20]))
        meant = f"for {self.place.location}" if self.place and not self.name else repr(name)
        fix = f"choose from {names}" if records else "it is empty"
        raise OptionError(f"{store.name} has no project {meant}: {fix}")


class Project(NamedTuple):
    """A project as it is to be indexed. `rev` is None for a working tree.

    `sources` says where its options came from, as `settings.py` explains.
    """

    name: str
    place: Place
    rev: str | None
    walk: WalkOptions
    sources: JsonObject | None = None

    def open(self, store_name: str, trace: Trace | None = None) -> "FileSource":
        if self.rev is None:
            return Folder(self.place.reached, self.walk, store_name, trace)
        return GitRevision(self.place.reached, self.rev, self.walk)

    def check_replaces(
        self, record: JsonObject, paths: Collection[str], source: "FileSource"
    ) -> None:
        """Refuse an update that would drop the stored project, with these `paths`, by mistake."""
        removal = f"take it out first: seamline index --project {shlex.quote(self.name)} --remove"
        if record["location"] != self.place.location:
            here = {listed.path for listed in source.listing(unheard)}
            if paths and 2 * len(here.intersection(paths)) <= len(paths):
                raise OptionError(
                    f"the project {self.name!r} was indexed from {record['location']}, and "
                    f"{self.place.label} lacks too many of its files: choose another --project, "
                    f"or {removal}"
                )

    def record(self, commit: str, complete: bool = True) -> JsonObject:
        """What a store keeps of it. `complete` says that it was once indexed to the end."""
        return {
            "location": self.place.location,
            "rev": self.rev,
            "commit": commit,
            "walk": json.loads(json.dumps(asdict(self.walk))),
            "complete": complete,
        } | ({"sources": self.sources} if self.sources else {})


def live_projects(store: Store) -> tuple[Generation | None, dict[str, JsonObject]]:
    """The live generation, and the record of each project in it."""
    live = store.live()
    while live and not (records := store.projects(live)):
        if (now := store.live()) == live:
            break
        live = now  # it was replaced just now
    return live, records if live else {}


def is_pinned(record: JsonObject) -> bool:
    """Whether a project stands at a revision. HEAD is all that a URL or bare repository has."""
    if record["rev"] != "HEAD":
        return bool(record["rev"])
    return Path(record["location"]).is_absolute() and Place.of(record["location"]).has_work_tree()


class Listed(NamedTuple):
    """A file not yet read. `path` is below the root, and `shown` is how to name it to the user.

    While `stamp` stays the same, so does the file. An empty stamp promises nothing.
    """

    path: str
    shown: str
    stamp: str
    handle: Any = None

    def is_unchanged(self, state: FileState | None) -> bool:
        return bool(state and self.stamp and self.stamp == state.stamp)


def report_if_huge(files: Sequence[Listed], on_notice: OnNotice) -> None:
    """Say that these files will take minutes, and where most of them are, before any is read."""
    sizes = Counter[str]()
    for listed in files:
        folder, slash, _ = listed.path.partition("/")
        size = getattr(listed.handle, "size", 0)
        sizes[folder + slash if slash else ""] += min(max(size, _LEAST_WORK), _MOST_WORK)
    if sizes.total() > HUGE_FILES * _LEAST_WORK:
        largest = [
            f"{100 * size // sizes.total()}% is in {folder}"
            for folder, size in sizes.most_common(3)
            if folder and 10 * size > sizes.total()
        ]
        where = f" ({', '.join(largest)})" if largest else ""
        cause = (
            f"indexing {len(files):,} files will take minutes{where}: if that is more than you "
            "meant, stop it and name a subfolder, or list what to leave out in .seamlineignore"
        )
        on_notice(Notice("", "fallback", cause))


class FileSource(ABC):
    """Where a project's files are listed and read. `commit` is set if they are a revision's."""

    commit = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027 (most hold nothing)
        pass

    @abstractmethod
    def listing(self, on_notice: OnNotice) -> Iterator[Listed]: ...

    @abstractmethod
    def read(self, listed: Listed, on_notice: OnNotice) -> Source | None:
        """None after a notice of why not."""

    def path_of(self, shown: str) -> str:
        """The path below the root of what a notice names. The root's own is "."."""
        return shown


class Folder(FileSource):
    """A working tree as it is now, or one file. It leaves out the store, should that lie in it."""

    def __init__(
        self, root: str, options: WalkOptions, store_name: str, trace: Trace | None = None
    ) -> None:
        self._root, self._options, self._trace = root, options, trace
        store, top = Path(os.path.realpath(store_name)), Path(os.path.realpath(root))
        inside = store.relative_to(top).as_posix() if store.is_relative_to(top) else None
        self._own = {inside + suffix for suffix in STORE_SUFFIXES} if inside else set()

    def listing(self, on_notice: OnNotice) -> Iterator[Listed]:
        now, marked = time.time_ns(), _marker(self._options)
        for entry in walk(self._root, self._options, on_notice, self._trace):
            if entry.relative not in self._own:
                stamp = _stamp(entry, now)
                stamp = stamp and stamp + marked(entry.path, entry.size)
                yield Listed(entry.relative, entry.path, stamp, entry)

    def read(self, listed: Listed, on_notice: OnNotice) -> Source | None:
        source = read(listed.handle, self._options, on_notice)
        return source if listed.handle.named else unless_generated(source, self._options, on_notice)

    def path_of(self, shown: str) -> str:
        return Path(os.path.relpath(shown or self._root, self._root)).as_posix()


class GitRevision(FileSource):
    """The files of one commit, read from git's objects."""

    def __init__(self, location: str, rev: str, options: WalkOptions) -> None:
        from seamline.sources.revisions import Revision

        self._revision, self._options = Revision(location, rev), options
        self.commit = self._revision.commit

    def __exit__(self, *_: object) -> None:
        self._revision.close()

    def listing(self, on_notice: OnNotice) -> Iterator[Listed]:
        marked = _marker(self._options)
        for blob in self._revision.blobs(self._options, on_notice):
            yield Listed(blob.path, blob.path, blob.id + marked(blob.path, blob.size), blob)

    def read(self, listed: Listed, on_notice: OnNotice) -> Source | None:
        source = self._revision.read(listed.handle, self._options, on_notice)
        return unless_generated(source, self._options, on_notice)


class Stored(FileSource):
    """A project as a generation has it, so that it can be cut again without its sources."""

    def __init__(self, store: Store, generation: Generation, project: str) -> None:
        self._store, self._generation, self._project = store, generation, project

    def listing(self, on_notice: OnNotice) -> Iterator[Listed]:
        for path, state in sorted(self._store.files(self._generation, self._project).items()):
            # With no stamp, the next update judges a skipped file by that day's rules.
            yield Listed(path, path, "" if state.skipped else state.stamp, state.skipped)

    def read(self, listed: Listed, on_notice: OnNotice) -> Source | None:
        if listed.handle:
            on_notice(Notice(listed.path, "skipped", listed.handle))
            return None
        text = self._store.read(self._generation, self._project, listed.path) or FileText()
        return Source(listed.path, text.whole(), text.language, text.pages)


def masked_chunks(text: FileText) -> list[Chunk]:
    """A stored file's chunks, with the secrets masked that are found in the whole of it."""
    from seamline.sources.secrets import mask_chunks

    return mask_chunks(text.whole(), text.chunks)


def masked_hits(store: Store, live: Generation, hits: Sequence[Hit]) -> list[Hit]:
    """The hits without their secrets. A cut may divide a key, so each whole file is read."""
    from seamline.sources.secrets import mask_chunks

    by_file = defaultdict(list)
    for hit in hits:
        by_file[hit.project, hit.chunk.path].append(hit.chunk)
    shown: dict[Chunk, Chunk] = {}
    for key, chunks in by_file.items():
        text = (store.read(live, *key) or FileText()).whole()
        current = [chunk for chunk in chunks if text[chunk.start : chunk.end] == chunk.text]
        shown.update(zip(current, mask_chunks(text, current), strict=True))

    def alone(chunk: Chunk) -> Chunk:  # a writer has replaced its file since the search
        [masked] = mask_chunks(chunk.text, [replace(chunk, start=0, end=len(chunk.text))])
        return replace(masked, start=chunk.start, end=chunk.end)

    return [replace(hit, chunk=shown.get(hit.chunk) or alone(hit.chunk)) for hit in hits]


def _stamp(entry: Entry, now: int) -> str:
    if is_racy(entry.mtime_ns, entry.ctime_ns, now):
        return ""
    return f"{entry.size}:{entry.mtime_ns}:{entry.ctime_ns}"


def is_racy(mtime_ns: int, ctime_ns: int, now: int) -> bool:
    """Whether a file was `now` so fresh that another edit could still get the same times."""
    for moment in (mtime_ns, ctime_ns):
        if now - moment < _COARSE_TICK:
            tick = _FINE_TICK if moment % _SECOND else _COARSE_TICK
            if now - tick < moment < time.time_ns() + _COARSE_TICK:
                return True
    return False


def _marker(options: WalkOptions) -> Callable[[str, int], str]:
    """Gives the end of a file's stamp, which changes with the options that it is read by."""
    reading, limit = reading_mark(options), options.max_file_size
    of_extension = cache(lambda extension: extraction_mark(f".{extension}", options))

    def marked(path: str, size: int) -> str:
        mark = reading + of_extension(extension_of(path))
        return f">{limit}{mark}" if size > limit else mark

    return marked


def reading_mark(options: WalkOptions) -> str:
    """The part of a stamp that has files read again when these options change.

    `include` counts because it can name a file that looks generated.
    """
    include = f"+{crc32(ascii(options.include).encode()):x}" if options.include else ""
    return include + (f"@{options.encoding}" if options.encoding else "")


def unless_generated(
    source: Source | None, options: WalkOptions, on_notice: OnNotice
) -> Source | None:
    """The source, or None after a notice if it looks generated."""
    if source and (cause := generated_cause(source, options.include)):
        on_notice(Notice(source.path, "skipped", cause))
        return None
    return source
