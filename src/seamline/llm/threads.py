"""Runs calls to a model side by side."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD = 16  # for each thread, so that one slow call leaves the others work to do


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
        while pending and (pending[0].done() or len(pending) >= _AHEAD * threads):
            yield pending.popleft().result()
        slots.acquire()
        if failed.is_set():
            break
        pending.append(Future())
        threading.Thread(target=work, args=(item, pending[-1]), daemon=True).start()
    while pending:
        yield pending.popleft().result()
