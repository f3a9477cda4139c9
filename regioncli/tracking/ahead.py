"""Work ahead of a loop, on threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(work: Callable[[Item], Result], items: Iterable[Item], most_threads: int = 1) -> Iterator[Result]:
    """Like `map`, but a few items ahead, on no more threads than OpenCV is allowed.

    `items` is read on the caller's thread. If reading it fails, the results so far come first, and then the error.
    """
    if cv2.getNumThreads() == 1:
        yield from map(work, items)
        return
    threads = min(most_threads, cv2.getNumThreads())
    pending: deque[Future[Result]] = deque()
    pool, source, failure = ThreadPoolExecutor(threads), iter(items), None
    try:
        while True:
            try:
                pending.append(pool.submit(work, next(source)))
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
    if failure:
        raise failure
