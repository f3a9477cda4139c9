"""Share the work on one image between cores."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2

Part = TypeVar("Part")
Result = TypeVar("Result")

_MOST_THREADS = 4  # more would only wait for the interpreter's lock
_NAME = "regioncli-part"


def map_in_threads(work: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
    """On no more threads than OpenCV may use, a number that a batch's workers and a host program already set.

    Work that has been shared out is not shared out again.
    """
    parts = list(parts)
    threads = min(cv2.getNumThreads(), _MOST_THREADS, len(parts))
    if threads <= 1 or threading.current_thread().name.startswith(_NAME):
        return [work(part) for part in parts]
    with ThreadPoolExecutor(threads, _NAME) as pool:
        return list(pool.map(work, parts))
