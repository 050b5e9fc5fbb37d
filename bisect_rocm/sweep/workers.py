"""Advance several rows at once. Each worker is a process, so that an interrupt reaches its run."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import cast

from bisect_rocm.errors import GpuLost, MachineError
from bisect_rocm.progress import Progress
from bisect_rocm.quantities import show_size
from bisect_rocm.sweep.advance_row import advance, has_work
from bisect_rocm.sweep.matrix import Row


class Workers:
    """Up to `jobs` processes, each of which advances one row at a time."""

    def __init__(self, jobs: int, progress: Progress) -> None:
        self.jobs, self.progress = jobs, progress
        self._processes: dict[Connection, BaseProcess] = {}

    def advance(self, rows: list[Row], releases: Collection[str]) -> None:
        """Replace each of `rows` by what it is once these releases are done."""
        waiting = [index for index, row in enumerate(rows) if has_work(row, releases)]
        busy: dict[Connection, int] = {}
        while waiting or busy:
            waiting = [index for index in waiting if not rows[index].error]
            others = [rows[index] for index in busy.values()]
            index = next((index for index in waiting if not _clashes(rows[index], others)), None)
            if index is not None and len(busy) < self.jobs:
                waiting.remove(index)
                if self.jobs == 1:
                    named = _Named(rows[index].entry.name, self._show)
                    _put(rows, index, advance(rows[index], releases, named))
                else:
                    pipe = next((pipe for pipe in self._processes if pipe not in busy), None) or self._start()
                    pipe.send((rows[index], releases))
                    busy[pipe] = index
            elif busy:
                self._listen(rows, busy)

    def close(self) -> None:
        """End the workers. Each cleans up as after Ctrl-C."""
        for process in self._processes.values():
            process.terminate()
        for pipe, process in self._processes.items():
            pipe.close()
            process.join()

    def _start(self) -> Connection:
        context = multiprocessing.get_context("spawn")  # a fork would copy the locks of running threads
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,))
        process.start()
        theirs.close()
        self._processes[ours] = process
        return ours

    def _listen(self, rows: list[Row], busy: dict[Connection, int]) -> None:
        for pipe in cast("list[Connection]", wait(busy)):
            try:
                message = pipe.recv()
            except (EOFError, OSError):
                self._processes.pop(pipe).join()
                rows[busy.pop(pipe)].stop(MachineError("Its worker was killed. The next sweep goes on."))
                continue
            if isinstance(message, Row):
                _put(rows, busy.pop(pipe), message)
            else:
                self._show(*message)

    def _show(self, method: str, message: str) -> None:
        getattr(self.progress, method)(message)


def _put(rows: list[Row], index: int, row: Row) -> None:
    rows[index] = row
    if isinstance(row.error, GpuLost):
        for other in rows:
            if _cards(other) & _cards(row):
                other.stop(row.error)


def _cards(row: Row) -> set[int]:
    if not row.began or row.entry.options.slurm:
        return set()
    return {gpu["index"] for gpu in row.began.machine["gpus"]}


def _clashes(row: Row, running: Sequence[Row]) -> bool:
    """Say whether a row must wait: a card runs one reproducer, and a measurement has the whole machine."""
    local = [each for each in (row, *running) if not each.entry.options.slurm]
    if len(local) > 1 and any(each.judge.measure for each in local):
        return True
    return any(_cards(row) & _cards(other) for other in running)


class _Named(Progress):
    """Says which reproducer a message is about."""

    def __init__(self, name: str, show: Callable[[str, str], None]) -> None:
        self._name, self._show, self._lock = name, show, threading.Lock()

    def say(self, message: str) -> None:
        self._pass_on("say", message)

    def warn(self, message: str) -> None:
        self._pass_on("warn", message)

    def working(self, message: str) -> None:
        self._pass_on("working", message)

    @contextmanager
    def download(self, name: str, size: int | None) -> Iterator[Callable[[int], None]]:
        self.say(f"downloading {name}" + (f", {show_size(size)}" if size else ""))
        yield lambda _: None

    def _pass_on(self, method: str, message: str) -> None:
        with self._lock, suppress(OSError):  # a sweep that has ended must not stop the cleaning up
            self._show(method, message and f"{self._name}: {message}")


def _serve(pipe: Connection) -> None:
    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)
        raise KeyboardInterrupt

    def follow_the_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    # The sweep passes a terminal's signals on, once. SIG_IGN would be inherited by the reproducer.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    with suppress(KeyboardInterrupt, EOFError, OSError):
        signal.signal(signal.SIGTERM, interrupt)
        threading.Thread(target=follow_the_parent, daemon=True).start()
        try:
            while True:
                row, releases = pipe.recv()
                pipe.send(advance(row, releases, _Named(row.entry.name, lambda *said: pipe.send(said))))
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
