"""Brings an index up to date with its files, from the lock to the last commit.

`update_path` takes the lock and opens the files. `update` chooses the generation to write to, and
hands each project to a map function: the one here, or Ray's. `update_project` and `update_files`
find what has changed and commit it in batches, once `prepare.py` has cut and embedded it.
`add_documents` and `delete_documents` take the same way for texts that are not files.

Chunking code is imported only once there is a file to cut.
"""

import contextlib
import math
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from typing import Protocol, TypeVar

import numpy as np

from seamline.errors import InputError, OptionError
from seamline.indexing.documents import Added, StoredDocuments
from seamline.indexing.prepare import (
    BATCH_BYTES,
    Pending,
    crashed,
    embed,
    placed,
    prepare,
    shown,
    text_digest,
    with_vectors,
)
from seamline.indexing.projects import (
    FileSource,
    Listed,
    Place,
    Stored,
    Target,
    live_projects,
    report_if_huge,
)
from seamline.indexing.reuse import Reusable
from seamline.indexing.settings import IndexOptions, Plan, Settings
from seamline.notices import OnNotice, unheard
from seamline.records import Chunk, Document, Notice
from seamline.sources.documents import DocumentError, check_id
from seamline.stores.base import (
    DOCUMENT,
    BusyError,
    FileState,
    Float16s,
    Generation,
    IndexedFile,
    JsonObject,
    Store,
)

# What one commit holds. With a slow embedder it is small, so that little is lost to a failure.
_BATCH_CHUNKS, _SLOW_BATCH_CHUNKS, _BATCH_FILES = 4096, 256, 2048
# A search waits this many seconds for another writer, and then takes the index as it is.
_BRIEF_WAIT = 2.0
_TAKEN = "a document has this path as its id: delete that, or rename the file"


@dataclass(frozen=True, slots=True)
class Change:
    """A chunk that came or went: `action` is "add" or "delete"."""

    id: str
    project: str
    path: str
    action: str


Changes = Iterator[list[Change]]  # those of each commit, once it is made


@dataclass(frozen=True)
class Run:
    """How one update is to be done. A `dry_run` gives the changes, but embeds and writes nothing.

    `on_progress` hears how many changed files have been read, and how many there are.
    """

    store: Store
    on_notice: OnNotice
    jobs: int | None = None
    batch_size: int | None = None
    on_progress: Callable[[int, int], None] | None = None
    dry_run: bool = False


@dataclass(frozen=True)
class Destination:
    """The generation to write to, and its settings. A dry run on an empty store has none.

    While `generation` is a draft, `replaces` is the live one whose place it is to take.
    """

    settings: Settings
    generation: Generation | None
    replaces: Generation | None = None


@dataclass(frozen=True)
class Task:
    """A project to update: its record before and after, and its files.

    With no `source`, it is cut again from the text that the store holds.
    """

    name: str
    before: JsonObject | None
    after: JsonObject
    source: FileSource | None = None


class _Named(Protocol):
    """Any task that a map function knows how to do. `name` is its project's."""

    @property
    def name(self) -> str: ...


_T = TypeVar("_T", bound=_Named)


# A path, or a whole store


def update_path(
    run: Run,
    options: IndexOptions,
    target: Target,
    place: Place,
    is_search: bool = False,
    waits: bool = True,
) -> Changes:
    """Update the project whose files are at `place`, in this process and its workers."""
    store, plan = run.store, options.plan(target, place, is_search)
    plan.settings.approved()  # before a lock creates the store
    while True:
        scope = plan.lock_scope
        with locked(run, scope, waits):
            plan = options.plan(target, place, is_search)  # another writer may have come first
            if scope is not None and (plan.needs_draft or plan.project.name != scope):
                continue
            plan.settings.approved()
            project = plan.project
            with project.open(store.name) as source:
                # A default store only mirrors its folder, whatever is there.
                if plan.live and plan.record and not options.is_default_store:
                    paths = file_paths(store.files(plan.live, project.name))
                    project.check_replaces(plan.record, paths, source)
                task = Task(project.name, plan.record, project.record(source.commit), source)
                yield from update(run, plan.settings, [task], map_here)
            return


def update_stored(run: Run, options: IndexOptions, target: Target, waits: bool = True) -> Changes:
    """Update a store with no path, where only new settings or a new release leave work to do."""
    if run.store.live() is None:
        raise OptionError("this Index has no path to update from: give it a folder or git URL")
    with locked(run, None, waits):
        live, records = live_projects(run.store)
        settings, _ = options.settings(live, records, target.name_in(records), is_search=True)
        settings.approved()
        if settings.differ_from(live):
            yield from update(run, settings, list[Task](), map_here)


def remove(run: Run, target: Target) -> Changes:
    """Take a project out of the store: out of any draft first, so that none brings it back."""
    store = run.store
    target.known_name(store, live_projects(store)[1])  # before a lock creates the store
    with locked(run, None):
        name = target.known_name(store, live_projects(store)[1])
        for generation in sorted(store.generations(), key=lambda each: each.live):
            for changes in _remove_from(run, generation, name):
                yield changes if generation.live else []


@contextlib.contextmanager
def locked(run: Run, project: str | None, waits: bool = True) -> Iterator[None]:
    """Hold the lock of one project, or of all. If it stays taken, wait or raise `BusyError`."""
    with contextlib.ExitStack() as held:
        try:
            if not run.dry_run:
                held.enter_context(run.store.lock(project, _BRIEF_WAIT))
        except BusyError:
            if not waits:
                raise
            run.on_notice(Notice("", "fallback", "waiting for another writer to finish"))
            held.enter_context(run.store.lock(project, math.inf))
        yield


# Documents


def add_documents(
    run: Run, options: IndexOptions, target: Target, documents: Document | Iterable[Document]
) -> Changes:
    """Add documents to a project, or replace those with the same ids. All are checked first."""
    store, added = run.store, Added(documents)
    if not added.documents:
        return
    plan = _plan_for_documents(store, options, target)  # before a lock creates the store
    while True:
        scope = plan.lock_scope
        with locked(run, scope):
            plan = _plan_for_documents(store, options, target)
            if scope is not None and (plan.needs_draft or plan.project.name != scope):
                continue
            if plan.needs_draft:
                yield from update(run, plan.settings, list[Task](), map_here)
            yield from _write_documents(run, plan, added)
            return


def _plan_for_documents(store: Store, options: IndexOptions, target: Target) -> Plan:
    if target.place:
        plan = options.plan(target, target.place, is_search=True)
    else:
        live, records = live_projects(store)
        name, nowhere = target.name_in(records), Place("", "", is_url=False)
        settings, following = options.settings(live, records, name, is_search=True)
        project = options.project(name, nowhere, None, None, following, live)
        plan = Plan(settings, project, live, records.get(name))
    plan.settings.approved()
    return plan


def _write_documents(run: Run, plan: Plan, added: Added) -> Changes:
    store, project, live = run.store, plan.project, run.store.live()
    stored = store.files(live, project.name, added.documents) if live else {}
    if taken := file_paths(stored):
        cause = "a file of this project has that path: choose another id, or another project"
        raise _not_added(dict.fromkeys(taken, cause), [])
    if live and plan.record is None and not run.dry_run:
        store.put_project(live, project.name, project.record("", not project.place.location))
    batch = _Batch(run, Destination(plan.settings, live), project.name, stored)
    changes = [
        *chain.from_iterable(batch.add(added, list(added.listing(unheard)))),
        *batch.commit(),
    ]
    if live and batch.has_written:
        _optimize(run, live)
    if batch.uncut:
        raise _not_added(batch.uncut, changes)
    yield changes


def _not_added(causes: dict[str, str], changes: list[Change]) -> DocumentError:
    first = min(causes)
    more = f" and {len(causes) - 1:,} more" if len(causes) > 1 else ""
    error = DocumentError(f"could not add the document {first!r}{more}: {causes[first]}")
    error.causes, error.changes = causes, changes
    return error


def delete_documents(run: Run, target: Target, ids: str | Iterable[str]) -> Changes:
    """Delete the documents with these ids. An id that no document has is passed over."""
    store = run.store
    names = set(
        map(check_id, ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids])
    )
    project = target.name_in(records := live_projects(store)[1])
    if records and project not in records:
        cause = f"nothing was deleted, since {store.name} has no project {project!r}"
        run.on_notice(Notice("", "fallback", cause))
    if not names or project not in records:
        return
    with locked(run, project):
        for generation in sorted(store.generations(), key=lambda each: each.live):
            stored = store.files(generation, project, names)
            if found := stored.keys() - file_paths(stored):
                for changes in _remove_files(run, generation, project, found):
                    yield changes if generation.live else []
                _optimize(run, generation)


def _carry_documents(run: Run, destination: Destination, live: Generation, project: str) -> Changes:
    """Cut the live generation's documents again for the draft, since they have no other source."""
    store, generation = run.store, destination.generation
    assert generation
    kept, stored = store.files(live, project), store.files(generation, project)
    batch = _Batch(run, destination, project, stored)
    stale = [
        Listed(name, name, DOCUMENT)
        for name, state in sorted(kept.items())
        if state.is_document and (batch.cuts_all or stored.get(name) != state)
    ]
    yield from batch.add(StoredDocuments(store, live, project), stale)
    yield batch.commit()


def file_paths(stored: Mapping[str, FileState]) -> set[str]:
    """The paths of those that are files, not documents."""
    return {path for path, state in stored.items() if not state.is_document}


# Generations


def update(
    run: Run,
    settings: Settings,
    tasks: Sequence[_T],
    map_tasks: Callable[[Run, Destination, Sequence[_T | Task]], Changes],
) -> Changes:
    """Have `map_tasks` do the tasks, in the live generation if it has these settings.

    Otherwise they fill a draft, with a `Task` more for each other project of the store, and the
    draft then goes live in one step. `map_tasks` raises if it leaves a draft unfinished.
    The caller holds the lock: of all projects, unless one is updated in place.
    """
    store, (live, records) = run.store, live_projects(run.store)
    every: Sequence[_T | Task] = tasks
    if is_rebuild := bool(records) and settings.differ_from(live):
        given = {task.name for task in tasks}
        others = [Task(name, kept, kept) for name, kept in records.items() if name not in given]
        every = sorted([*tasks, *others], key=lambda task: task.name)

    if run.dry_run:
        for name in sorted(records) if is_rebuild else ():
            assert live
            yield from _carry_documents(run, Destination(settings, live), live, name)
        yield from map_tasks(run, Destination(settings, live), every)
    elif live and is_rebuild:
        draft = _draft(store, settings)
        run.on_notice(Notice("", "fallback", f"indexing again, as {settings.change_from(live)}"))
        for gone in store.projects(draft).keys() - {task.name for task in every}:
            _drain(_remove_from(run, draft, gone))
        for name in sorted(records):
            _drain(_carry_documents(run, Destination(settings, draft, live), live, name))
        _drain(map_tasks(run, Destination(settings, draft, live), every))
        yield from _switch(run, live, draft)
    else:
        if live is None or settings.differ_from(live):  # it is empty, so nothing is at stake
            store.activate(live := _draft(store, settings))
        yield from map_tasks(run, Destination(settings, live), every)
        _optimize(run, live)
        for retired in store.generations():  # left by a run killed just after a switch
            if retired.id < live.id and not retired.live:
                store.drop(retired)


def map_here(run: Run, destination: Destination, tasks: Sequence[Task]) -> Changes:
    """The map function that does one project after another."""
    for task in tasks:
        yield from update_project(run, destination, task)


def _draft(store: Store, settings: Settings) -> Generation:
    """The draft that an interrupted run left with these settings, or else a new one."""
    settings.chunking  # noqa: B018 (settings that cannot work must never be stored)
    sample = Chunk("", "", "text", "width", 0, 5, 1, 1, 1, "text", (), (), "")
    dimensions = int(embed(settings.embedder, [sample]).shape[1])
    generations = store.generations()
    newest = max(generations, key=lambda generation: generation.id, default=None)
    for other in generations:
        if not other.live and (other is not newest or settings.differ_from(other)):
            store.drop(other)
    if newest and not newest.live and not settings.differ_from(newest):
        return newest
    return store.create(settings.document, dimensions)


def _switch(run: Run, live: Generation, draft: Generation) -> Changes:
    """Put the finished draft in the live generation's place, and give what that changed."""
    store = run.store
    _optimize(run, draft)
    store.activate(draft)
    for name in sorted(store.projects(draft)):
        for paths in _in_batches({*store.files(live, name), *store.files(draft, name)}):
            before, after = (store.chunk_ids(each, name, paths) for each in (live, draft))
            yield _changes_between(name, before, after)
    store.drop(live)


def _optimize(run: Run, generation: Generation) -> None:
    if not run.dry_run and (advice := run.store.optimize(generation)):
        run.on_notice(Notice("", "fallback", advice))


def _drain(changes: Changes) -> None:
    """Do the work and drop its changes: a draft's are nobody's concern before it is live."""
    deque(changes, maxlen=0)


# One project


def update_project(run: Run, destination: Destination, task: Task) -> Changes:
    """Update a project's files, and then its record, which says that they are complete."""
    store, generation, replaces = run.store, destination.generation, destination.replaces
    if (source := task.source) is None:
        assert generation
        source = Stored(store, replaces or generation, task.name)
    if generation is None or run.dry_run:
        yield from update_files(run, destination, task.name, source)
        return
    if replaces or task.before is None:
        store.put_project(generation, task.name, {**task.after, "commit": "", "complete": False})
    yield from update_files(run, destination, task.name, source)
    if replaces or task.after != task.before:
        store.put_project(generation, task.name, task.after)


def update_files(
    run: Run,
    destination: Destination,
    project: str,
    source: FileSource,
    stored: Mapping[str, FileState] | None = None,
) -> Changes:
    """Write the files of `source` that have changed, and delete the `stored` ones that it lacks.

    `stored` is all of the project by default. A file that cannot be read or cut keeps its chunks.
    Documents stay as they are.
    """
    if stored is None:
        generation = destination.generation
        stored = run.store.files(generation, project) if generation else {}
    batch = _Batch(run, destination, project, stored)
    missing, stale = file_paths(stored), []

    def heard(notice: Notice) -> None:
        if notice.kind == "failed":
            batch.unread.add(source.path_of(notice.path))
        run.on_notice(notice)

    for listed in source.listing(heard):
        missing.discard(listed.path)
        state = stored.get(listed.path)
        if state and state.is_document:
            if listed.stamp != DOCUMENT:
                run.on_notice(Notice(listed.shown, "skipped", _TAKEN))
        elif batch.cuts_all or not listed.is_unchanged(state):
            stale.append(listed)
        elif state and state.skipped:
            run.on_notice(Notice(listed.shown, "skipped", state.skipped))
    if not run.dry_run:
        report_if_huge(stale, run.on_notice)
    yield from batch.add(source, stale)
    if destination.replaces and batch.unread:
        old = Stored(run.store, destination.replaces, project)
        files = (listed for listed in old.listing(unheard) if listed.stamp != DOCUMENT)
        yield from batch.add(old, [listed for listed in files if batch.is_unread(listed.path)])
    # Deletions come last, so that an interrupted run never loses a file that only moved.
    for paths in _in_batches({path for path in missing if not batch.is_unread(path)}):
        batch.removed += paths
        if len(paths) == _BATCH_FILES:
            yield batch.commit()
    yield batch.commit()


class _Batch:
    """Gathers a project's changed files, and commits them whenever there are enough."""

    def __init__(
        self, run: Run, destination: Destination, project: str, stored: Mapping[str, FileState]
    ) -> None:
        self._run, self._destination, self._project = run, destination, project
        self._stored = stored
        # A dry run has no draft, so under new settings it compares with the live generation.
        self.cuts_all = run.dry_run and destination.settings.differ_from(destination.generation)
        self.unread: set[str] = set()  # the files and folders that could not be read
        self.uncut: dict[str, str] = {}  # the cause, for each that could not be cut
        self.has_written = False
        self.removed: list[str] = []
        self._files: list[IndexedFile] = []
        self._stamps: dict[str, str] = {}  # of files whose text is the same
        self._chunks = 0

    def is_unread(self, path: str) -> bool:
        return bool(self.unread) and not self.unread.isdisjoint(
            [path, *map(str, PurePosixPath(path).parents)]
        )

    def add(self, source: FileSource, stale: Sequence[Listed]) -> Changes:
        """Read these files, and prepare those whose text has changed, on several cores if many."""
        changed = yield from self._reuse(source, stale)
        if (first := next(changed, None)) is None:
            return
        from seamline.embedding.builtin import NativeEmbedder
        from seamline.parallel import job_count, map_in_batches

        run, settings = self._run, self._destination.settings
        is_quick = isinstance(settings.embedder, NativeEmbedder)
        limit = _BATCH_CHUNKS if is_quick else _SLOW_BATCH_CHUNKS
        # Where all files are new, our own model runs in the workers: that beats any lookup.
        are_new = not any(listed.path in self._stored for listed in stale)
        embedder = settings.embedder if is_quick and are_new and not run.dry_run else None
        for prepared in map_in_batches(
            partial(prepare, settings.chunking, self._project, embedder, prefix=settings.prefix),
            chain([first], changed),
            size_of=lambda pending: len(pending.source.text),
            batch_bytes=BATCH_BYTES,
            jobs=job_count(run.jobs),
            crashed=crashed,
            on_notice=run.on_notice,
        ):
            for notice in prepared.notices:
                run.on_notice(notice)
            if prepared.file:
                yield from self._gather(prepared.file, limit)
            elif isinstance(source, Stored):  # the store's copy may be the only one
                raise InputError(
                    f"{prepared.path} of the project {self._project!r} could not be cut again, so "
                    "the old index stays: mend the cause, or take that project out with --remove"
                )
            else:
                self.uncut[prepared.path] = prepared.notices[-1].cause

    def _gather(self, file: IndexedFile, limit: int) -> Changes:
        """Take a file, and commit at `limit` chunks, unless the run has a size of its own."""
        self._files.append(file)
        self._chunks += len(file.passages)
        if self._chunks >= (self._run.batch_size or limit) or len(self._files) >= _BATCH_FILES:
            yield self.commit()

    def _reuse(
        self, source: FileSource, stale: Sequence[Listed]
    ) -> "Generator[list[Change], None, Iterator[Pending]]":
        """Take the files that other indexes in the cache have, and return those left to cut."""
        run, generation = self._run, self._destination.generation
        if not stale or not generation or run.dry_run or isinstance(source, Stored | Added):
            return self._read(source, stale)
        redacts = self._destination.settings.embedder.redact
        with Reusable(run.store, generation, self._project, stale, redacts) as reusable:
            changed = self._read(source, sorted(stale, key=lambda each: each.path not in reusable))
            left = []
            for pending in changed:
                path = pending.source.path
                if file := reusable.file(path, pending.state):
                    yield from self._gather(file, _BATCH_CHUNKS)
                    continue
                left.append(pending)
                if path not in reusable:
                    break
        return chain(left, changed)

    def _read(self, source: FileSource, stale: Sequence[Listed]) -> "Iterator[Pending]":
        """The files that need cutting. The others go straight into the batch."""
        for done, listed in enumerate(stale):
            if self._run.on_progress:
                self._run.on_progress(done, len(stale))
            notices: list[Notice] = []
            read, before = source.read(listed, notices.append), self._stored.get(listed.path)
            if read:
                state = FileState(listed.stamp, text_digest(read))
            else:
                state = FileState(listed.stamp, "", notices[-1].cause)
            if not read and notices[-1].kind == "failed":
                self.unread.add(listed.path)
            elif before and not self.cuts_all and replace(before, stamp=state.stamp) == state:
                if before.stamp != state.stamp:
                    self._stamps[listed.path] = state.stamp
            elif read:
                yield Pending(replace(read, path=listed.path), listed.shown, state)
            else:
                self._files.append(IndexedFile(listed.path, state))
            for notice in notices:
                self._run.on_notice(notice)

    def commit(self) -> list[Change]:
        """Write what has gathered, and give the chunks that came and went."""
        files, removed, stamps = self._files, self.removed, self._stamps
        self._files, self.removed, self._stamps, self._chunks = [], [], {}, 0
        store, generation = self._run.store, self._destination.generation
        before, after = {}, {file.path: [chunk.id for chunk in file.text.chunks] for file in files}
        if generation and (files or removed):
            before = store.chunk_ids(generation, self._project, [*after, *removed])
        if generation and not self._run.dry_run and (files or removed or stamps):
            store.write(generation, self._project, self._embed(generation, files), removed, stamps)
            self.has_written = True
        return _changes_between(self._project, before, after)

    def _embed(self, generation: Generation, files: list[IndexedFile]) -> list[IndexedFile]:
        """Give vectors to the files that lack them. Only passages new to the store are embedded."""
        embedder, replaces = self._destination.settings.embedder, self._destination.replaces
        lacking = [file for file in files if len(file.vectors) < len(file.passages)]
        prefix = self._destination.settings.prefix
        leaves = [shown(placed(file.text, prefix), embedder) for file in lacking]
        chunks = {
            digest: chunk
            for file, own in zip(lacking, leaves, strict=True)
            for digest, chunk in zip(file.passages, own, strict=True)
        }
        vectors: dict[int, Float16s] = {}
        is_alike = replaces and replaces.settings["identity"] == generation.settings["identity"]
        for holder in (generation, replaces if is_alike else None):
            if holder and (wanted := [digest for digest in chunks if digest not in vectors]):
                vectors |= self._run.store.vectors(holder, wanted)
        if new := [digest for digest in chunks if digest not in vectors]:
            vectors.update(zip(new, embed(embedder, [chunks[key] for key in new]), strict=True))
        widths = {file.vectors.shape[1] for file in files if len(file.vectors)}
        if widths.union(map(len, vectors.values())) - {generation.dimensions}:
            raise InputError(
                f"embedder {embedder.spec} now gives vectors of another length than those in the "
                "index: serve the same model again, or give the new one another name"
            )
        rows = np.array([vectors[passage] for file in lacking for passage in file.passages])
        done = {file.path: file for file in with_vectors(lacking, leaves, rows)}
        return [done.get(file.path, file) for file in files]


def _remove_from(run: Run, generation: Generation, name: str) -> Changes:
    store = run.store
    yield from _remove_files(run, generation, name, store.files(generation, name))
    if not run.dry_run:
        store.put_project(generation, name, None)
        store.optimize(generation)


def _remove_files(run: Run, generation: Generation, name: str, paths: Collection[str]) -> Changes:
    for some in _in_batches(paths):
        before = run.store.chunk_ids(generation, name, some)
        if not run.dry_run:
            run.store.write(generation, name, removed=some)
        yield _changes_between(name, before, {})


def _changes_between(
    project: str, before: Mapping[str, Sequence[str]], after: Mapping[str, Sequence[str]]
) -> list[Change]:
    """The changes from the ids that some files had to those that they have."""
    changes = []
    for path in {**after, **before}:
        old, new = dict.fromkeys(before.get(path, ())), dict.fromkeys(after.get(path, ()))
        changes += [Change(gone, project, path, "delete") for gone in old if gone not in new]
        changes += [Change(come, project, path, "add") for come in new if come not in old]
    return changes


def _in_batches(paths: Collection[str]) -> Iterator[list[str]]:
    ordered = sorted(paths)
    return (ordered[start : start + _BATCH_FILES] for start in range(0, len(ordered), _BATCH_FILES))
