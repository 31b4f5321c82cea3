"""The default indexes in the cache folder: listing them, and pruning those that can be made again.

An index holds the whole text of its files, so it may be the last copy of some. `prune` deletes one
only if each of its files is still at its source, or is in an index that stays.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from seamline.errors import SeamlineError
from seamline.home import home, is_mine
from seamline.indexing.projects import STORE_SUFFIXES, Place, live_projects
from seamline.stores import open_store
from seamline.stores.base import BusyError, FileState, JsonObject

_DAY = 24 * 3600


class CachedIndex(NamedTuple):
    """An index in the cache. `used` is a Unix time, and `size` is in bytes.

    `missing` has the digests of the files that its source lacks. `problem` is why it is never
    pruned, if there is a reason.
    """

    file: Path
    location: str
    size: int
    used: float
    files: int = 0
    digests: frozenset[str] = frozenset()
    missing: frozenset[str] = frozenset()
    problem: str = ""


def cached_files() -> list[Path]:
    """The files of this user's default indexes, the last used first."""
    files = [file for file in (home() / "indexes").glob("*.sqlite") if is_mine(file)]
    return sorted(files, key=_last_used, reverse=True)


def mark_used(file: Path) -> None:
    """Note that an index was used. A search may write nothing, so its lock file keeps the time."""
    with contextlib.suppress(OSError):
        os.utime(f"{file}-lock")


def cached_indexes() -> list[CachedIndex]:
    """What the cache holds, the last used first."""
    return list(map(_inspected, cached_files()))


def prune(days: float, force: bool, dry_run: bool) -> Iterator[tuple[CachedIndex, str]]:
    """Delete the indexes that were unused for `days`, or whose folder has gone.

    Yields each of them with "", or with the reason that it stays. `force` deletes those too that
    may hold the last copy of a file.
    """
    indexes, now = cached_indexes(), time.time()
    due = [each for each in indexes if now - each.used >= days * _DAY or _has_gone(each.location)]
    held = set[str]().union(*(each.digests for each in indexes if each not in due))
    for index in due:
        cause = index.problem
        if not cause and not force and (last := len(index.missing - held)):
            cause = f"may be the only copy of {last:,} of its files (--force deletes it)"
        if not cause and not dry_run:
            cause = _delete(index.file)
        if cause:
            held |= index.digests
        yield index, cause


def _inspected(file: Path) -> CachedIndex:
    used, location, problem = _last_used(file), "", ""
    states, missing = list[FileState](), set[str]()
    try:
        with contextlib.closing(open_store(file)) as store:
            live, records = live_projects(store)
            for name, record in records.items() if live else ():
                assert live
                files = {p: s for p, s in store.files(live, name).items() if not s.skipped}
                location = location or record["location"]
                states += files.values()
                missing |= _missing(record, files)
    except SeamlineError:
        problem = "cannot be read by this release"
    if any(state.is_document for state in states):
        problem = "holds documents that were added to it"
    size = sum(status.st_size for status in _statuses(file, STORE_SUFFIXES))
    digests = frozenset(state.digest for state in states)
    return CachedIndex(
        file, location, size, used, len(states), digests, frozenset(missing), problem
    )


def _missing(record: JsonObject, files: dict[str, FileState]) -> set[str]:
    """The digests of the files that could not be read again from the project's source."""
    location = record["location"]
    if not location or not os.access(location, os.F_OK):  # a URL is not asked
        gone = list(files)
    elif record["rev"]:
        gone = [] if _has_commit(location, record["commit"]) else list(files)
    else:
        folder = Path(location) if Path(location).is_dir() else Path(location).parent
        gone = [path for path in files if not os.access(folder / path, os.R_OK)]
    return {files[path].digest for path in gone}


def _has_commit(location: str, commit: str) -> bool:
    from seamline.sources.revisions import Revision

    try:
        Revision(location, commit).close()
    except SeamlineError:
        return False
    return True


def _has_gone(location: str) -> bool:
    return bool(location) and not Place.of(location).is_url and not os.access(location, os.F_OK)


def _delete(file: Path) -> str:
    """Delete an index, or say why not."""
    in_use = "is in use"
    try:
        with contextlib.closing(open_store(file)) as store, store.lock(None, 0):
            store.close()
            # SQLite removes the log when the last connection closes.
            if Path(f"{file}-wal").exists():
                return in_use
            file.unlink()
        for suffix in STORE_SUFFIXES:
            Path(f"{file}{suffix}").unlink(missing_ok=True)
    except BusyError:
        return in_use
    except (SeamlineError, OSError) as error:
        return f"cannot be deleted ({getattr(error, 'strerror', error)})"
    return ""


def _last_used(file: Path) -> float:
    """By the lock file, since merely opening a store can write to it."""
    statuses = _statuses(file, ("-lock", ""))
    return statuses[0].st_mtime if statuses else 0


def _statuses(file: Path, suffixes: tuple[str, ...]) -> list[os.stat_result]:
    found = []
    for suffix in suffixes:
        with contextlib.suppress(OSError):
            found.append(Path(f"{file}{suffix}").stat())
    return found
