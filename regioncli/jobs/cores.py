"""How many workers the cores and the memory allow, and how many threads each may start."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

ALGEBRA_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_ALL_THREADS = (*ALGEBRA_THREADS, "OPENCV_FOR_THREADS_NUM")
# resegment-labels takes 55 on superpixels, but only a worker can tell those from a noisy class map.
_BYTES_PER_PIXEL = {"refine": 30, "resegment-labels": 120, "track-roi": 50, "evaluate": 50}
_SMALL_FILE = 1 << 20


def usable_cores() -> int:
    """The cores that this process may run on, capped by a container's quota."""
    from loky import cpu_count

    return cpu_count()


def affordable_jobs(jobs: int, images: Sequence[str], command: str) -> int:
    """`jobs`, or fewer if that many workers on the largest of `images` would not fit in memory."""
    size, largest = max(
        ((Path(path).stat().st_size, path) for path in images if os.access(path, os.R_OK)), default=(0, "")
    )
    if size < _SMALL_FILE or not hasattr(os, "sysconf"):
        return jobs
    from PIL import Image

    pixels = size  # near enough for the formats that only a worker can open
    Image.MAX_IMAGE_PIXELS = None
    with suppress(Exception), Image.open(largest, formats=("JPEG", "PNG")) as header:
        pixels = math.prod(header.size)
    return max(1, min(jobs, _usable_memory() // (_BYTES_PER_PIXEL[command] * pixels)))


def _usable_memory() -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory * 3 // 4


@contextmanager
def limited_threads(count: int, variables: Sequence[str] = _ALL_THREADS) -> Iterator[None]:
    """Limit the libraries that load inside the block, here or in a process started there."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(dict.fromkeys(variables, str(count)))
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def reuse_freed_memory() -> None:
    """For the command line's own processes. Once glibc has freed so large a block, it keeps smaller ones for reuse.

    Otherwise each large array is mapped and faulted in afresh.
    """
    bytes(30 << 20)
