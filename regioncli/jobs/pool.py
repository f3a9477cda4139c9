"""Running items on this machine. `ProcessPoolExecutor` would not do: one dead worker fails all its other items."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from regioncli.files.quiet import silence_decoders
from regioncli.jobs.cores import limited_threads, reuse_freed_memory
from regioncli.jobs.items import Item, Outcome, Outcomes, Task, attempt, died

_LONG_BATCH = 1500


def run_locally(task: Task, items: Iterable[Item], count: int, jobs: int) -> Outcomes:
    """Yield each of `count` items with its outcome as it finishes. Items are drawn only as workers come free."""
    if count <= 1:
        reuse_freed_memory()
        yield from ((item, attempt(task, item)) for item in items)
        return
    # Forking saves starting Python again. It is unsafe once the numeric libraries have started threads, and in a long
    # batch it would give each worker a copy of the whole plan.
    may_fork = sys.platform == "linux" and "numpy" not in sys.modules and count < _LONG_BATCH
    context, waiting = multiprocessing.get_context("fork" if may_fork else "spawn"), iter(items)
    busy: dict[Any, _Worker] = {}

    def feed(worker: "_Worker | None") -> None:
        if (item := next(waiting, None)) is not None:
            worker = worker or _Worker(task, context)
            busy[worker.pipe] = worker
            worker.give(item)
        elif worker:
            worker.stop()

    try:
        with limited_threads(max(1, jobs // count)):
            for _ in range(min(jobs, count)):
                feed(None)
            while busy:
                for pipe in wait(list(busy)):
                    worker = busy.pop(pipe)
                    item, outcome = worker.item, worker.take()
                    feed(worker if outcome else None)
                    yield item, outcome or died(item)
    finally:
        for worker in busy.values():
            worker.stop()


class _Worker:
    item: Item

    def __init__(self, task: Task, context: Any) -> None:
        self.pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(task, far_end), daemon=True)
        self._process.start()
        far_end.close()

    def give(self, item: Item) -> None:
        self.item = item
        with suppress(OSError):  # if it has died, `take` finds out
            self.pipe.send(item)

    def take(self) -> Outcome | None:
        try:
            return self.pipe.recv()
        except (EOFError, OSError):
            self.stop()
            return None

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


def _serve(task: Task, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    silence_decoders()
    reuse_freed_memory()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            pipe.send(attempt(task, pipe.recv()))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
