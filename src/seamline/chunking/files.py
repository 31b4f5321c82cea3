"""Reads many files and does one job on each, so that no file's failure ends the run."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from typing import Generic, TypeVar

from seamline.chunking.workers import Pool, UnsendableTaskError, job_count
from seamline.errors import SeamlineError
from seamline.records import Notice, Source
from seamline.sources import Entry, WalkOptions, read

Result = TypeVar("Result")
OnNotice = Callable[[Notice], None]
# It is given the source, the path for its ids, and where to report.
FileJob = Callable[[Source, str, OnNotice], Result]

_BATCH_BYTES, _BATCH_FILES = 1 << 19, 128
# Fewer are done before a worker would have started.
_BATCHES_WORTH_WORKERS = 4


def log_notice(notice: Notice) -> None:
    """Where notices go unless the caller takes them. Routine skips are not warnings."""
    level = logging.INFO if notice.kind == "skipped" else logging.WARNING
    logging.getLogger("seamline").log(level, "%r: %s: %s", notice.path, notice.kind, notice.cause)


@dataclass
class _Outcome(Generic[Result]):
    entry: Entry
    result: Result | None = None
    notices: list[Notice] = field(default_factory=list)


def attempt(
    job: FileJob[Result], source: Source, id_path: str, on_notice: OnNotice
) -> Result | None:
    """The job's result, or None after a notice of why it failed."""
    try:
        return job(source, id_path, on_notice)
    except SeamlineError as error:
        from seamline.llm.errors import EndpointError

        if isinstance(error, EndpointError):  # no file could succeed
            raise
        cause = str(error)
    except Exception as error:  # a fault of ours, or of a user's function, on this one file
        cause = f"unexpected {type(error).__name__}: {error}"
    on_notice(Notice(source.path, "failed", cause))
    return None


@dataclass(frozen=True)
class _Task(Generic[Result]):
    job: FileJob[Result]
    options: WalkOptions
    language: str | None

    def __call__(self, entry: Entry) -> _Outcome[Result]:
        outcome: _Outcome[Result] = _Outcome(entry)
        source = read(entry, self.options, outcome.notices.append, language=self.language)
        if source is not None:
            outcome.result = attempt(self.job, source, entry.relative, outcome.notices.append)
        return outcome

    @staticmethod
    def crashed(entry: Entry) -> _Outcome[Result]:
        cause = "its worker crashed or ran out of memory; exclude it, or use strategy 'fixed'"
        return _Outcome(entry, None, [Notice(entry.path, "failed", cause)])


def map_files(
    job: FileJob[Result],
    entries: Iterable[Entry],
    options: WalkOptions,
    on_notice: OnNotice,
    *,
    language: str | None = None,
    jobs: int | None = None,
) -> Iterator[tuple[Entry, Result | None]]:
    """Each entry with the job's result, in order; None where it was skipped or failed."""
    task, workers = _Task(job, options, language), job_count(jobs)

    def results() -> Iterator[tuple[Entry, Result | None]]:
        for is_ours, group in groupby(entries, _is_open_here_only):
            for outcome in _run(task, group, 1 if is_ours else workers, on_notice):
                for notice in outcome.notices:
                    on_notice(notice)
                yield outcome.entry, outcome.result

    return results()


def _is_open_here_only(entry: Entry) -> bool:
    """In a worker, `/dev/stdin` or a shell's `<(…)` would name another file."""
    return entry.named and entry.path.startswith(("/dev/", "/proc/self/"))


def _run(
    task: _Task[Result], entries: Iterable[Entry], workers: int, on_notice: OnNotice
) -> Iterator[_Outcome[Result]]:
    if workers == 1:
        return map(task, entries)
    rest = _batches(entries)
    first = list(islice(rest, _BATCHES_WORTH_WORKERS))
    batches = chain(first, rest)
    if len(first) == _BATCHES_WORTH_WORKERS:
        try:
            return Pool(task, workers, task.crashed).map(batches)
        except UnsendableTaskError as error:
            cause = f"using one core: define functions given as options in a module ({error})"
            on_notice(Notice("", "fallback", cause))
    return map(task, chain.from_iterable(batches))


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        batch.append(entry)
        size += entry.size
        if size >= _BATCH_BYTES or len(batch) == _BATCH_FILES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
