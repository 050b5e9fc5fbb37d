"""Parallel work that Ctrl-C does not wait for. The standard executor joins its threads at exit."""

from __future__ import annotations

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_worker = threading.local()


class _Abandoned(BaseException):
    """Unwinds a worker whose result nobody waits for."""


def pause(seconds: float = 0) -> None:
    """Sleep. In a worker of `parallel`, this is also where abandoned work ends."""
    stop: threading.Event | None = getattr(_worker, "stop", None)
    if stop is None:
        if seconds:
            time.sleep(seconds)
    elif stop.wait(seconds):
        raise _Abandoned


def parallel(
    function: Callable[[T], R],
    items: Iterable[T],
    workers: int = 6,
    *,
    meanwhile: Callable[[], object] | None = None,
) -> list[R]:
    """Map a function over items in threads. The first error is raised at once, and the rest is abandoned.

    `meanwhile` is other work, which is done first in the caller's own thread.
    """
    waiting = deque(enumerate(items))
    count = len(waiting)
    if count < 2 and not meanwhile:
        return [function(item) for _, item in waiting]
    results: dict[int, R] = {}
    ended: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
    stop = threading.Event()

    def work() -> None:
        _worker.stop = stop
        while not stop.is_set():
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[index] = function(item)
                ended.put(None)
            except BaseException as error:
                ended.put(error)
                return

    try:
        for _ in range(min(workers, count)):
            threading.Thread(target=work, daemon=True).start()
        if meanwhile:
            meanwhile()
        for _ in range(count):
            if (error := ended.get()) is not None:
                raise error
    finally:
        stop.set()
    return [results[index] for index in range(count)]
