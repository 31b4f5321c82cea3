"""Walk folders in path order, holding only the listings of those that are open."""

from __future__ import annotations

import contextlib
import os
import stat
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from seamline.errors import OptionError, SeamlineError
from seamline.notices import OUTPUT, SECOND_NAME, WORK_TREE, OnNotice, unheard
from seamline.records import Notice
from seamline.sources.credentials import credential_name
from seamline.sources.entries import MAX_FILE_SIZE, Entry, WalkOptions
from seamline.sources.ignore import IGNORE_FILES, octets, rooted
from seamline.sources.read import unreadable
from seamline.sources.selection import (
    HISTORY_NAMES,
    LINK,
    RULE_FILES,
    Choice,
    Rules,
    report_unmatched,
)
from seamline.sources.settings import SETTINGS_FILES

_RULE_NAMES = frozenset({".git", *RULE_FILES})
_RULE_NAMES_LISTED = _RULE_NAMES | {f"{name}/" for name in _RULE_NAMES}

PathName = str | os.PathLike[str]
# What changes in a status with a file's contents, or with the names in a folder.
signature = attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")
_BROKEN = "a link that leads nowhere"
_HAS_JUNCTIONS = os.name == "nt"
_JUNCTION = 0xA0000003  # Windows's reparse tag for its other kind of link to a folder


class Trace:
    """What the walk of a folder went by. While all of it stays the same, so does the walk.

    `statuses` are of the folders that it listed and the files that it looked at, and `ruled` has
    the rule files of each folder with some. Both go by paths below the root, where a folder's is
    empty or ends in a slash. `grounds` are what the rules were made from.
    """

    def __init__(self) -> None:
        self.statuses: dict[str, os.stat_result] = {}
        self.ruled: dict[str, list[str]] = {}
        self.grounds: list[object] = []


def walk(
    paths: PathName | Iterable[PathName],
    options: WalkOptions,
    on_notice: OnNotice,
    trace: Trace | None = None,
) -> Iterator[Entry]:
    """The files of each argument in turn, a folder's sorted by path, and none of them twice.

    A missing path raises OptionError at the call. What only its content can rule out (a binary, a
    key, too many bytes) is still yielded, and is `read`'s to refuse. Any `trace` is filled in.
    """
    arguments = [(name, _status(name)) for name in names_of(paths)]
    return _walk_arguments(arguments, options, on_notice, trace)


def grounds_now(root: str, options: WalkOptions, ruled: Mapping[str, list[str]]) -> list[object]:
    """The `grounds` that a walk would find today, if its rule files lay where they did."""
    finder = _RuleFinder(root, options, unheard, trace := Trace())
    for below, names in ruled.items():
        finder.in_folder(finder.inherited, str(Path(root, below)), below, names)
    return trace.grounds


def names_of(paths: PathName | Iterable[PathName]) -> list[str]:
    """One path or several, as a list of strings."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [os.fspath(path) for path in given]


def find(root: PathName, path: PathName, options: WalkOptions) -> Entry | None:
    """The entry that a walk of `root` would yield for `path` (below it, or absolute), if any."""
    root, wanted = os.fspath(root), Path(path)
    if wanted.is_absolute():
        tops = [
            top for top in (Path(root).absolute(), Path(root).resolve()) if top in wanted.parents
        ]
        if not tops:
            return None
        wanted = wanted.relative_to(tops[0])
    # Names are compared with real listings, so `..` and other spellings of a name lead nowhere.
    route = wanted.parts
    walker = _FolderWalk(root, options, unheard, {Path(os.path.realpath(root))}, route)
    return next(walker.entries(), None) if route else None


def up_to_the_top(start: str | Path) -> list[Path]:
    """`start` and the folders above it, to the top of its repository or else of the file system."""
    folders = [Path(start).resolve()]
    while not os.access(folders[-1] / ".git", os.F_OK) and folders[-1].parent != folders[-1]:
        folders.append(folders[-1].parent)
    return folders


def _status(path: str) -> os.stat_result | OSError:
    try:
        return os.stat(path)  # noqa: PTH116 (Path would take "" for ".")
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise OptionError(f"no such file or folder: {path or repr(path)}") from None
    except OSError as error:
        return error


def _walk_arguments(
    arguments: list[tuple[str, os.stat_result | OSError]],
    options: WalkOptions,
    on_notice: OnNotice,
    trace: Trace | None,
) -> Iterator[Entry]:
    places = [Path(os.path.realpath(path)) for path, _ in arguments]
    distinct = set(places)
    # Only what lies in one argument inside another can come twice, so only that is remembered.
    nested = {place for place in distinct if not distinct.isdisjoint(place.parents)}
    done: set[Path] = set()
    tops, outputs = set(places), _outputs()
    unmatched: list[set[tuple[str, str]]] = []
    for (path, status), place in zip(arguments, places, strict=True):
        if place in done:
            continue
        done.add(place)
        if isinstance(status, OSError):
            on_notice(unreadable(path, status))
        elif (status.st_dev, status.st_ino) in outputs:
            on_notice(Notice(path, "skipped", OUTPUT))
        elif not stat.S_ISDIR(status.st_mode):
            yield _entry(path, Path(path).name, status, named=True)
        else:
            walker = _FolderWalk(path, options, on_notice, tops, trace=trace)
            for entry in walker.entries():
                if nested:
                    file = place / entry.relative
                    if file in done:
                        continue
                    if file in nested or not nested.isdisjoint(file.parents):
                        done.add(file)
                    entry = replace(entry, named=file in nested)
                yield entry
            unmatched.append(walker.choice.unmatched())
    if unmatched:
        report_unmatched(set.intersection(*unmatched), on_notice)


class _FolderWalk:
    """One argument's walk. With a `route`, it visits only the names along that.

    `tops` holds the real paths of all the arguments and of the links followed so far. Nothing in
    them is taken through a link again, which also ends every cycle.
    """

    def __init__(
        self,
        root: str,
        options: WalkOptions,
        on_notice: OnNotice,
        tops: set[Path],
        route: tuple[str, ...] = (),
        trace: Trace | None = None,
    ) -> None:
        self.choice = Choice(options, root)
        self._root, self._options, self._on_notice = root, options, on_notice
        self._tops, self._route, self._outputs = tops, route, _outputs()
        self._finder, self._trace = _RuleFinder(root, options, on_notice, trace or Trace()), trace
        self._inherited, self._above = self._finder.inherited, self._finder.above
        self._real_root = Path(os.path.realpath(root))
        self._stack: list[_Open] = []
        self._left_out: set[str] = set()  # to tell a link to one of these from a mere second name
        self._inner_links: list[tuple[str, Path]] = []

    def entries(self) -> Iterator[Entry]:
        root, stack = self._root, self._stack
        bare = root in (os.curdir, os.curdir + os.sep)
        if cause := self._inherited.root_cause(self._above):
            self._on_notice(Notice(root, "skipped", cause))
            return
        try:
            self._enter(root, "", self._inherited, None)
        except OSError as error:
            self._on_notice(unreadable(root, error))
        while stack:
            folder = stack[-1]
            for name, child in folder.children:
                path = child.path[2:] if bare else child.path
                try:
                    if entry := self._visit(child, path, name[-1] == "/", folder):
                        yield entry
                    elif stack[-1] is not folder:  # it was entered, and its own files come next
                        break
                except OSError as error:
                    self._on_notice(unreadable(path, error))
                except OptionError as error:  # without its settings, nothing in it is surely fit
                    self._on_notice(Notice(path, "failed", str(error)))
            else:
                stack.pop()
        for path, target in self._inner_links:
            self._on_notice(Notice(path, "skipped", self._inner_link_cause(target)))

    def _visit(
        self, child: os.DirEntry[str], path: str, is_folder: bool, parent: _Open
    ) -> Entry | None:
        relative, choice = parent.below + child.name, self.choice
        is_link = child.is_symlink() or (is_folder and _HAS_JUNCTIONS and _is_junction(child))
        if choice.has_patterns and not choice.wants(relative, is_folder):
            return None
        if self._route and is_folder == (len(self._stack) == len(self._route)):
            return None
        key = self._above + octets(relative)
        cause = parent.rules.skip_cause(key, is_folder)
        real = parent.real and parent.real / child.name
        if not cause and is_link:
            real = Path(os.path.realpath(child.path))
            if real.is_relative_to(self._real_root):
                self._inner_links.append((path, real))
                return None
            cause = self._link_cause(real)
        elif not cause and real and real in self._tops:
            cause = SECOND_NAME
        if not cause and real and not is_folder:
            cause = credential_name(real.as_posix())
        if not cause and is_folder:
            cause = self._enter(child.path, relative + "/", parent.rules.inside(key), real)
            if not cause:
                return None
        if not cause:
            status = child.stat(follow_symlinks=is_link)
            if self._trace:
                self._trace.statuses[relative] = status
            if not stat.S_ISREG(status.st_mode):
                cause = "a pipe, socket or device"
            elif self._outputs and (status.st_dev, status.st_ino) in self._outputs:
                cause = OUTPUT
            elif not (cause := parent.rules.limits.cause(key, False, status.st_size)):
                if choice.has_patterns:
                    choice.took(relative)
                return _entry(path, relative, status)
        self._left_out.add(relative)
        self._on_notice(Notice(path, "skipped", cause))
        return None

    def _enter(self, path: str, below: str, rules: Rules, real: Path | None) -> str | None:
        """Open a folder, or say why not."""
        if self._trace:  # before the listing, so that no change can come between them unseen
            self._trace.statuses[below] = os.stat(path)  # noqa: PTH116 (a Path is slow to make)
        with os.scandir(path) as listing:
            children = {_sorting_name(child): child for child in listing}
        if not _RULE_NAMES_LISTED.isdisjoint(children) or self._options.rules_from is not None:
            present = _RULE_NAMES.intersection(child.name for child in children.values())
            if (own := self._finder.in_folder(rules, path, below, present)) is None:
                return WORK_TREE
            rules = own
        if self._route:
            wanted = self._route[len(self._stack)]
            children = {name: child for name, child in children.items() if child.name == wanted}
        self._stack.append(_Open(iter(sorted(children.items())), below, rules, real))
        return None

    def _link_cause(self, target: Path) -> str | None:
        """Why a link that leads out of the root is not followed."""
        if not self._tops.isdisjoint((target, *target.parents)):
            return SECOND_NAME
        if not os.path.exists(target):  # noqa: PTH110 (never raises)
            return _BROKEN
        if not self._options.follow:
            return LINK
        if not HISTORY_NAMES.isdisjoint(target.parts):
            return "a link into version control's own data"
        self._tops.add(target)
        return None

    def _inner_link_cause(self, target: Path) -> str:
        """A link within the root is never followed: that would be a way round the rules."""
        if not os.path.exists(target):  # noqa: PTH110
            return _BROKEN
        below = target.relative_to(self._real_root)
        if self._left_out.isdisjoint(place.as_posix() for place in (below, *below.parents)):
            return SECOND_NAME
        return f"a link to {below.as_posix()}, which is left out (name the link to take it)"


class _Open(NamedTuple):
    """A folder that a walk is in. `real` is where it lies, if a link led to it or above it."""

    children: Iterator[tuple[str, os.DirEntry[str]]]  # each after its `_sorting_name`
    below: str
    rules: Rules
    real: Path | None


def _outputs() -> set[tuple[int, int]]:
    """The device and inode of the files that standard output and error are redirected to."""
    found = set()
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode) and status.st_ino:
                found.add((status.st_dev, status.st_ino))
    return found


def _entry(path: str, relative: str, status: os.stat_result, named: bool = False) -> Entry:
    return Entry(path, relative, status.st_size, status.st_mtime_ns, named, status.st_ctime_ns)


def _sorting_name(child: os.DirEntry[str]) -> str:
    """With its slash, a folder sorts where the whole paths of its files do."""
    try:
        return child.name + "/" if child.is_dir() else child.name
    except OSError:  # such as a link to itself
        return child.name


def _is_junction(child: os.DirEntry[str]) -> bool:
    return getattr(child.stat(follow_symlinks=False), "st_reparse_tag", 0) == _JUNCTION


class _RuleFinder:
    """Gathers the rules for a walk of `root`, and notes in the `trace` all that they depend on.

    `inherited` are the rules of the folders above the root, and `above` its path as they see it.
    """

    def __init__(self, root: str, options: WalkOptions, on_notice: OnNotice, trace: Trace) -> None:
        self._root, self._options, self._on_notice = root, options, on_notice
        self._ruled, self._note = trace.ruled, trace.grounds.append
        self._repositories: set[Path] = set()
        self._committed: dict[str, dict[str, bytes]] | None = None
        self._names = [
            *(() if options.no_ignore else IGNORE_FILES),
            *(SETTINGS_FILES if options.repo_settings else ()),
        ]
        if options.rules_from is not None:
            from seamline.sources.revisions import Revision

            with Revision(root, options.rules_from) as revision:
                self._committed = revision.rule_files()
            self._names = [name for name in self._names if name == ".gitignore"]
        self.inherited, self.above = self._from_above()
        patterns = *options.include, *options.exclude, *options.user_exclude
        self._note((self.above, rooted(patterns, root)))

    def in_folder(
        self, rules: Rules, path: str, below: str, names: Collection[str]
    ) -> Rules | None:
        """The rules in a folder that has these rule files, or None if it is a second work tree."""
        self._ruled[below] = sorted(names)
        if below and ".git" in names and self._is_second_work_tree(path):
            self._note((below, WORK_TREE))
            return None
        return self._entered(rules, path, self.above + octets(below), names)

    def _from_above(self) -> tuple[Rules, str]:
        folders = up_to_the_top(self._root)
        rules, key = Rules(self._options), ""
        if not os.access(folders[-1] / ".git", os.F_OK):
            rules = rules._replace(base=octets("/".join(folders[0].parts[1:])))
        while len(folders) > 1:
            rules = self._entered(rules, str(folders.pop()), key, _RULE_NAMES)
            key += octets(folders[-1].name) + "/"
        rules.ignores.admit(key.removesuffix("/"))
        return rules, key

    def _entered(self, rules: Rules, path: str, key: str, names: Collection[str]) -> Rules:
        """The rules inside the folder at `path`, which may hold the rule files in `names`."""
        if ".git" in names:
            rules = self._in_repository(rules, Path(path), key)
        if files := {name: self._read(Path(path, name)) for name in self._names if name in names}:
            self._note((key, files))
            rules = rules.adding(key, {n: d for n, d in files.items() if d}, self._on_notice)
        if self._committed and key in self._committed:
            rules = rules.adding(key, self._committed[key], self._on_notice, committed=True)
        return rules

    def _is_second_work_tree(self, path: str) -> bool:
        """Whether this is a linked work tree of a repository whose checkout the walk is in."""
        own = _own_git_folder(Path(path))
        if own is None or own.parent.name != "worktrees":
            return False
        if os.access(own, os.F_OK):
            return _shared(own).resolve() in self._repositories
        # The repository has been moved or mounted elsewhere.
        return any(os.access(top / "worktrees" / own.name, os.F_OK) for top in self._repositories)

    def _in_repository(self, rules: Rules, folder: Path, key: str) -> Rules:
        if (own := _own_git_folder(folder)) is None:
            return rules
        has_index = os.access(own / "index", os.F_OK)
        if has_index:
            self._repositories.add(_shared(own).resolve())
        if self._options.no_ignore:
            return rules
        excludes, fold_case = _settings(folder, _shared(own))
        self._note((key, fold_case, has_index and signature((own / "index").stat())))
        tracked = _Tracked(folder, len(key), self._on_notice)
        ignores = rules.ignores.in_new_repository(fold_case, lambda p: has_index and p in tracked)
        for file, path in (
            ("git's global excludes file", excludes),
            (".git/info/exclude", _shared(own) / "info" / "exclude"),
        ):
            if data := self._read(path):
                self._note((file, data))
                ignores = ignores.adding(file, key, data)
        return rules._replace(ignores=ignores)

    def _read(self, path: Path) -> bytes:
        try:
            if path.name != ".gitignore" or not path.is_symlink():
                return _contents(path)
            why = "git follows no link to one"
        except OSError as error:
            why = str(error.strerror)
        self._on_notice(Notice(str(path), "fallback", f"its rules are not used: {why}"))
        return b""


class _Tracked:
    """The files in git's index, and the folders with one. Git is started at the first question."""

    def __init__(self, top: Path, offset: int, on_notice: OnNotice) -> None:
        self._top, self._offset, self._on_notice = top, offset, on_notice

    def __contains__(self, key: str) -> bool:
        path, paths = key[self._offset :], self._paths
        at, below = bisect_left(paths, path), bisect_left(paths, path + "/")
        return path in paths[at : at + 1] or "".join(paths[below : below + 1]).startswith(
            path + "/"
        )

    @cached_property
    def _paths(self) -> list[str]:
        from seamline.sources.git import git

        try:
            return sorted(git(self._top, "ls-files", "-z").decode("latin-1").split("\0"))
        except SeamlineError as error:
            why = f"tracked files that git's rules match are skipped too: {error}"
            self._on_notice(Notice(str(self._top), "fallback", why))
            return []


def _contents(path: Path) -> bytes:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    fit = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_SIZE
    return path.read_bytes() if fit else b""


def _text(path: Path) -> str:
    try:
        return _contents(path).decode(errors="surrogateescape").replace("\0", "").strip()
    except OSError:
        return ""


def _own_git_folder(folder: Path) -> Path | None:
    """Where the work tree whose top is `folder` keeps its HEAD and index."""
    own = folder / ".git"
    if not os.access(own, os.F_OK):
        return None
    pointer = _text(own)  # that of a linked work tree or a submodule
    return folder / pointer.removeprefix("gitdir: ") if pointer else own


def _shared(own: Path) -> Path:
    """Where a repository keeps what all its work trees share."""
    return own / _text(own / "commondir")


def _settings(folder: Path, git_folder: Path) -> tuple[Path, bool]:
    """core.excludesFile and core.ignoreCase. Git is started only if some file may set them."""
    user = Path(os.environ.get("HOME") or os.path.expanduser("~"))  # noqa: PTH111 (never raises)
    shared = Path(os.environ.get("XDG_CONFIG_HOME") or user / ".config") / "git"
    files = (git_folder / "config", user / ".gitconfig", shared / "config", Path("/etc/gitconfig"))
    text = "".join(map(_text, files)).lower()
    if not any(name.startswith("GIT_CONFIG") for name in os.environ) and not any(
        word in text for word in ("excludesfile", "ignorecase", "[include", "worktreeconfig")
    ):
        return shared / "ignore", False

    from seamline.sources.git import git

    try:
        found = git(folder, "config", "-z", "--get-regexp", r"^core\.(excludesfile|ignorecase)$")
    except SeamlineError:  # neither is set, or there is no git whose settings could matter
        found = b""
    values = dict(line.partition("\n")[::2] for line in os.fsdecode(found).split("\0"))
    excludes = values.get("core.excludesfile", str(shared / "ignore"))
    fold_case = values.get("core.ignorecase", "no").lower() not in ("false", "no", "off", "0")
    return folder / os.path.expanduser(excludes), fold_case  # noqa: PTH111
