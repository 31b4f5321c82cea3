"""Maps a task over many inputs, in order and with bounded memory: in processes, or in threads.

Workers are plain child processes on pipes. Unlike `multiprocessing`, that needs no `__main__` guard
in the caller, never forks a process that has threads, pins a crash on its one item, and leaves
nothing behind when the parent is killed.

loky 3.7 gives only the first two. With two workers on Linux, one crash failed all 6 items that
were pending, both workers outlived a parent that got SIGKILL, and it took 0.5 s to start, to this
pool's 0.15 s.
"""

import contextlib
import gc
import io
import math
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from itertools import chain, islice
from operator import attrgetter
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from seamline import checks
from seamline.notices import OnNotice
from seamline.records import Notice

Item = TypeVar("Item")
Result = TypeVar("Result")
BatchTask = Callable[[list[Item]], Iterable[Result]]  # gives a result for each item

_BATCHES_AHEAD = 3  # for each worker
_ITEMS_AHEAD = 16  # for each thread, so that one slow call leaves the others work to do
# Less is done before a worker would have started.
_BYTES_WORTH_WORKERS = 3 << 19
_BYTES_AN_ITEM = 4096  # what an item costs however small it is
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_CHILD_SETTINGS = {"OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}


class _UnsendableTaskError(Exception):
    """The task does not pickle, or a worker cannot import it."""


class CrashError(Exception):
    """A worker died before it answered."""


def job_count(jobs: int | None) -> int:
    """`jobs`, or else the cores that this process may use."""
    if jobs is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    return checks.whole("jobs", jobs, 1)


def map_in_workers(
    task: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    size_of: Callable[[Item], int],
    batch_bytes: int,
    jobs: int,
    crashed: Callable[[Item], Result],
    on_notice: OnNotice,
) -> Iterator[Result]:
    """The results in order, from `jobs` processes if there is enough to do.

    `crashed` stands in for the result of an item that kills its worker.
    """
    if jobs == 1:
        return map(task, items)
    return map_in_batches(
        partial(_each, task),
        items,
        size_of=size_of,
        batch_bytes=batch_bytes,
        jobs=jobs,
        crashed=crashed,
        on_notice=on_notice,
    )


def map_in_batches(
    task: BatchTask[Item, Result],
    items: Iterable[Item],
    *,
    size_of: Callable[[Item], int],
    batch_bytes: int,
    jobs: int,
    crashed: Callable[[Item], Result],
    on_notice: OnNotice,
) -> Iterator[Result]:
    """`map_in_workers`, for a task that gains by having many items at once."""
    rest = _batches(items, size_of, batch_bytes)
    enough = math.ceil(_BYTES_WORTH_WORKERS / batch_bytes) + 1  # the last may be nearly empty
    first = list(islice(rest, enough if jobs > 1 else 0))
    batches = chain(first, rest)
    if jobs > 1 and len(first) == enough:
        try:
            return _Pool(task, jobs, crashed).map(batches)
        except _UnsendableTaskError as error:
            cause = f"using one core: define functions given as options in a module ({error})"
            on_notice(Notice("", "fallback", cause))
    return chain.from_iterable(map(task, batches))


def map_in_threads(
    task: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """The results in order. Unlike an executor's, these threads never make Ctrl-C wait."""
    slots, failed = threading.Semaphore(threads), threading.Event()
    pending: deque[Future[Result]] = deque()

    def work(item: Item, future: Future[Result]) -> None:
        try:
            future.set_result(task(item))
        except BaseException as error:
            failed.set()
            future.set_exception(error)
        slots.release()

    for item in items:
        while pending and (pending[0].done() or len(pending) >= _ITEMS_AHEAD * threads):
            yield pending.popleft().result()
        slots.acquire()
        if failed.is_set():
            break
        pending.append(Future())
        threading.Thread(target=work, args=(item, pending[-1]), daemon=True).start()
    while pending:
        yield pending.popleft().result()


def _each(task: Callable[[Item], Result], batch: list[Item]) -> Iterator[Result]:
    return map(task, batch)


def _batches(
    items: Iterable[Item], size_of: Callable[[Item], int], batch_bytes: int
) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if max(size, len(batch) * _BYTES_AN_ITEM) >= batch_bytes:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Pool(Generic[Item, Result]):
    """Up to `jobs` workers, each started when first needed."""

    def __init__(
        self, task: BatchTask[Item, Result], jobs: int, crashed: Callable[[Item], Result]
    ) -> None:
        try:
            packed = pickle.dumps(task)
        except Exception as error:  # whatever a user's object raises
            raise _UnsendableTaskError(error) from None
        self._crashed = crashed
        self._closing = False
        self._workers = [Worker(packed) for _ in range(jobs)]
        self._idle: SimpleQueue[Worker] = SimpleQueue()
        try:
            self._workers[0].ask([])
        except (CrashError, OSError):
            raise _UnsendableTaskError("a worker could not load it") from None
        for worker in self._workers:
            self._idle.put(worker)

    def map(self, batches: Iterable[list[Item]]) -> Iterator[Result]:
        """The results in order. The workers end when this iterator does."""
        pending: deque[Future[list[Result]]] = deque()
        threads = ThreadPoolExecutor(len(self._workers))
        try:
            for batch in batches:
                pending.append(threads.submit(self._run, batch))
                if len(pending) > _BATCHES_AHEAD * len(self._workers):
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        finally:
            self._closing = True
            for worker in self._workers:
                worker.kill()
            threads.shutdown(cancel_futures=True)
            for worker in self._workers:
                worker.close()

    def _run(self, batch: list[Item]) -> list[Result]:
        if self._closing:
            return []
        worker = self._idle.get()
        try:
            answer = worker.ask(batch)
        except CrashError:
            answer = None
        finally:
            self._idle.put(worker)
        if isinstance(answer, Exception):
            raise answer
        if answer is not None:
            return list(answer)
        if len(batch) == 1:
            return [self._crashed(batch[0])]
        return [result for item in batch for result in self._run([item])]


class Worker:
    """A child process that runs the pickled task on batches. It restarts after a crash."""

    def __init__(self, task: bytes) -> None:
        self._task = task
        self._process: subprocess.Popen[bytes] | None = None

    @classmethod
    def of(cls, task: Callable[[Any], Any]) -> "Worker":
        """A worker for `task`, which starts at the first batch."""
        return cls(pickle.dumps(partial(_each, task)))

    def ask(self, batch: list[Any]) -> Any:
        """The list of results, or the exception that the task raised. Raises CrashError."""
        if self._process and self._process.poll() is not None:  # no fault of this batch
            self.close()
        fresh = self._process is None
        process = self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **_CHILD_SETTINGS, "PYTHONPATH": os.pathsep.join(sys.path)},
            # Ctrl-C is the parent's to handle.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert process.stdin and process.stdout
        try:
            # Requests are pickled twice, so that the thread that reads them imports nothing.
            process.stdin.write(pickle.dumps(self._task) if fresh else b"")
            process.stdin.write(pickle.dumps(_pickled(batch)))
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            raise CrashError from None

    def kill(self) -> None:
        if process := self._process:
            process.kill()

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            with contextlib.suppress(OSError), process:
                pass


class _Pickler(pickle.Pickler):
    """Sends our frozen records as calls of their classes, which is quicker than by their state."""

    def reducer_override(self, value: Any) -> Any:
        kind: type = type(value)
        arguments = _arguments_of(kind)
        return (kind, arguments(value)) if arguments else NotImplemented


@cache
def _arguments_of(kind: type) -> Callable[[Any], tuple[Any, ...]] | None:
    """What reads the arguments back from a record, if they are all that it holds."""
    slots = vars(kind).get("__slots__", ())
    is_plain = slots == vars(kind).get("__match_args__") and not hasattr(kind, "__post_init__")
    is_ours = kind.__module__.startswith("seamline.") and "__reduce__" not in vars(kind)
    return attrgetter(*slots) if is_plain and is_ours and len(slots) > 1 else None


def _pickled(value: object) -> bytes:
    data = io.BytesIO()
    _Pickler(data, pickle.HIGHEST_PROTOCOL).dump(value)
    return data.getvalue()


def _serve() -> None:
    """A worker's life: load the task, then answer each batch until the parent has gone."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)  # the process is ours, and makes few cycles
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a task prints must not enter the replies
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    with contextlib.suppress(Exception):  # the parent sees the end of the pipe, and reports it
        task = pickle.loads(requests.get())
        while True:
            batch = pickle.loads(requests.get())
            answer: object
            try:
                answer = list(task(batch))
            except Exception as error:
                answer = error
            replies.write(_pickled(answer))
            replies.flush()
    os._exit(0)


def _listen(requests: SimpleQueue[bytes]) -> None:
    """Pass on what the parent sends. When its pipe closes, end the worker, even in mid-task."""
    # Not `sys.stdin`, whose lock Python would wait for if a task called `sys.exit`.
    with contextlib.suppress(Exception), os.fdopen(os.dup(0), "rb") as pipe:
        while True:
            requests.put(pickle.load(pipe))
    os._exit(0)


if __name__ == "__main__":
    _serve()
