"""Tells whether an index is level with its files, without reading any. Every search asks.

A walk compares each file's stamp with the stored one. If all agree, a default index keeps the
walk's `Trace` beside it. The next search then lists no folder and applies no rule: it only sees
that no status has changed, nor anything that the rules were made from. A trace is never trusted
further than that, so deleting one loses nothing.
"""

import contextlib
import json
import os
import time
from collections.abc import Iterable, Iterator
from functools import partial
from hashlib import sha256
from operator import eq
from pathlib import Path

from seamline.errors import SeamlineError
from seamline.indexing.projects import Project, is_racy
from seamline.indexing.settings import Plan
from seamline.notices import OUTPUT, OnNotice
from seamline.records import Notice
from seamline.sources.extract import formats
from seamline.sources.selection import LINK
from seamline.sources.walk import Trace, grounds_now, signature
from seamline.stores.base import Store

_FORMAT = 1
_AT_ONCE = 10**7  # nanoseconds between two times that one act has set


def is_current(store: Store, plan: Plan, on_notice: OnNotice, is_default_store: bool) -> bool:
    """Whether an update would change nothing."""
    if plan.live is None or plan.needs_draft:
        return False
    if is_default_store and _is_traceable(plan):
        file = Path(f"{store.name}-trace")
        state = store.version(plan.live), plan.live.settings, plan.record, formats.VERSION
        key = _digest((_FORMAT, plan.project.place.reached, *state))
        if (notices := _recall(file, key, plan.project)) is None:
            trace, started = Trace(), time.time_ns()
            notices = _compare(store, plan, trace)
            if notices is not None and _is_firm(trace, started, notices):
                _keep(file, key, trace, notices)
    else:
        notices = _compare(store, plan, None)
    for notice in filter(_is_told, notices or ()):
        on_notice(notice)
    return notices is not None


def _compare(store: Store, plan: Plan, trace: Trace | None) -> list[Notice] | None:
    """The notices of a walk, or None if it does not find just the stamps that are stored."""
    assert plan.live
    notices: list[Notice] = []
    with plan.project.open(store.name, trace) as source:
        if plan.project.record(source.commit) != plan.record:
            return None
        stored = store.files(plan.live, plan.project.name)
        for listed in source.listing(notices.append):
            state = stored.pop(listed.path, None)
            if not listed.is_unchanged(state) and not (state and state.is_document):
                return None
    return notices if all(state.is_document for state in stored.values()) else None


def _is_told(notice: Notice) -> bool:
    """What may hide whole folders is told at every search."""
    return notice.kind == "failed" or notice.cause == LINK


def _is_traceable(plan: Plan) -> bool:
    """Whether the walk depends on nothing that a trace lacks, such as where a link leads.

    On Windows a listing brings the statuses with it, and is the quicker way.
    """
    project = plan.project
    is_plain = project.rev is None and project.walk.rules_from is None and not project.walk.follow
    return os.name == "posix" and is_plain and project.record("") == plan.record


def _is_firm(trace: Trace, started: int, notices: Iterable[Notice]) -> bool:
    """Whether the walk could give another result only after a change that shows in its trace."""
    times = ((status.st_mtime_ns, status.st_ctime_ns) for status in trace.statuses.values())
    is_passing = any(notice.kind != "skipped" or notice.cause == OUTPUT for notice in notices)
    return not is_passing and not any(is_racy(*both, started) for both in times)


def _keep(file: Path, key: str, trace: Trace, notices: Iterable[Notice]) -> None:
    """Save the trace, if the tree's file system marks a folder when a name in it comes or goes.

    Some mounts do not. Only the cache folder may be written to, so only its own can be tried.
    """
    draft = file.with_name(f".{file.name}.{os.urandom(8).hex()}")
    with contextlib.suppress(OSError):
        if {status.st_dev for status in trace.statuses.values()} != {file.parent.stat().st_dev}:
            return
        try:
            draft.touch(0o600, exist_ok=False)
            if draft.stat().st_mtime_ns > file.parent.stat().st_mtime_ns + _AT_ONCE:
                return
            kept = {
                "key": key,
                "ruled": trace.ruled,
                "grounds": _digest(trace.grounds),
                "notices": [(n.path, n.kind, n.cause) for n in filter(_is_told, notices)],
                "paths": [below or os.curdir for below in trace.statuses],
                "statuses": list(_hashed(trace.statuses.values())),
            }
            draft.write_text(json.dumps(kept), encoding="ascii")
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def _recall(file: Path, key: str, project: Project) -> list[Notice] | None:
    """The notices of the walk whose trace is kept, or None unless another would be just like it."""
    root = project.place.reached
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, SeamlineError):
        kept = json.loads(file.read_bytes())
        if (
            kept["key"] == key
            and _have_statuses(root, kept["paths"], kept["statuses"])
            and kept["grounds"] == _digest(grounds_now(root, project.walk, kept["ruled"]))
        ):
            return [Notice(*fields) for fields in kept["notices"]]
    return None


def _have_statuses(root: str, paths: list[str], hashes: list[int]) -> bool:
    folder = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        return all(map(eq, _hashed(map(partial(os.stat, dir_fd=folder), paths)), hashes))
    finally:
        os.close(folder)


def _hashed(statuses: Iterable[os.stat_result]) -> Iterator[int]:
    return map(hash, map(signature, statuses))  # a hash of numbers is the same in every process


def _digest(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()
