"""Walk folders in path order, holding only the listings of those that are open."""

import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from seamline.errors import OptionError
from seamline.notices import OnNotice, unheard
from seamline.records import Notice
from seamline.sources.entries import Entry, WalkOptions
from seamline.sources.ignore_files import MARKS, entered, inherited
from seamline.sources.ignores import Ignores
from seamline.sources.patterns import octets
from seamline.sources.reading import unreadable
from seamline.sources.selection import LINK, Filters, skip_cause

PathName = str | os.PathLike[str]
_JUNCTION = 0xA0000003  # Windows's reparse tag for its other kind of link to a folder


def walk(
    paths: PathName | Iterable[PathName], options: WalkOptions, on_notice: OnNotice
) -> Iterator[Entry]:
    """The files of each argument in turn, a folder's sorted by path, and none of them twice.

    A missing path raises OptionError at the call. What only its content can rule out (a binary, a
    key, too many bytes) is still yielded, and is `read`'s to refuse.
    """
    return _walk_arguments([(name, _status(name)) for name in names_of(paths)], options, on_notice)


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
    return next(_walk_folder(root, options, unheard, route), None) if route else None


def _status(path: str) -> os.stat_result | OSError:
    try:
        return os.stat(path)  # noqa: PTH116 (Path would take "" for ".")
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise OptionError(f"no such file or folder: {path or repr(path)}") from None
    except OSError as error:
        return error


def _walk_arguments(
    arguments: list[tuple[str, os.stat_result | OSError]], options: WalkOptions, on_notice: OnNotice
) -> Iterator[Entry]:
    places = [Path(os.path.realpath(path)) for path, _ in arguments]
    distinct = set(places)
    # Only what lies in one argument inside another can come twice, so only that is remembered.
    nested = {place for place in distinct if not distinct.isdisjoint(place.parents)}
    done: set[Path] = set()
    for (path, status), place in zip(arguments, places, strict=True):
        if place in done:
            continue
        done.add(place)
        if isinstance(status, OSError):
            on_notice(unreadable(path, status))
        elif not stat.S_ISDIR(status.st_mode):
            yield _entry(path, Path(path).name, status, named=True)
        elif not nested:
            yield from _walk_folder(path, options, on_notice)
        else:
            for entry in _walk_folder(path, options, on_notice):
                file = place / entry.relative
                if file in done:
                    continue
                if file in nested or not nested.isdisjoint(file.parents):
                    done.add(file)
                yield replace(entry, named=file in nested)


def _walk_folder(
    root: str, options: WalkOptions, on_notice: OnNotice, route: tuple[str, ...] = ()
) -> Iterator[Entry]:
    """With a `route`, visit only the names along it."""
    filters = Filters(options.include, options.exclude)
    if options.no_ignore:
        ignores, above = Ignores(), octets(Path(root).resolve().name) + "/"
    else:
        ignores, above = inherited(root, on_notice)
    bare = root in (os.curdir, os.curdir + os.sep)
    stack: list[tuple[Iterator[os.DirEntry[str]], str, Ignores]] = []

    def enter(path: str, below: str, ignores: Ignores) -> None:
        with os.scandir(path) as listing:
            children = sorted(listing, key=_order)
        if not options.no_ignore and (marks := MARKS.intersection(c.name for c in children)):
            ignores = entered(ignores, Path(path), above + octets(below), marks, on_notice)
        if route:
            children = [child for child in children if child.name == route[len(stack)]]
        stack.append((iter(children), below, ignores))

    try:
        enter(root, "", ignores)
    except OSError as error:
        on_notice(unreadable(root, error))
    while stack:
        children, below, ignores = stack[-1]
        child = next(children, None)
        if child is None:
            stack.pop()
            continue
        relative = below + child.name
        path = child.path[2:] if bare else child.path
        try:
            is_folder = child.is_dir(follow_symlinks=False)
            if not filters.wants(relative, is_folder):
                continue
            if route and is_folder == (len(stack) == len(route)):
                return
            cause = skip_cause(above + octets(relative), is_folder, ignores, options)
            if cause := cause or _odd_kind(child, is_folder):
                on_notice(Notice(path, "skipped", cause))
            elif is_folder:
                enter(child.path, relative + "/", ignores)
            else:
                yield _entry(path, relative, child.stat(follow_symlinks=False))
        except OSError as error:
            on_notice(unreadable(path, error))


def _entry(path: str, relative: str, status: os.stat_result, named: bool = False) -> Entry:
    return Entry(path, relative, status.st_size, status.st_mtime_ns, named, status.st_ctime_ns)


def _order(child: os.DirEntry[str]) -> str:
    """With its slash, a folder sorts where the whole paths of its files do."""
    try:
        return child.name + "/" if child.is_dir(follow_symlinks=False) else child.name
    except OSError:
        return child.name


def _odd_kind(child: os.DirEntry[str], is_folder: bool) -> str | None:
    if is_folder:
        status = child.stat(follow_symlinks=False) if os.name == "nt" else None
        return LINK if getattr(status, "st_reparse_tag", 0) == _JUNCTION else None
    if child.is_file(follow_symlinks=False):
        return None
    return LINK if child.is_symlink() else "a pipe, socket or device"
