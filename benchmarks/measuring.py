"""Time whole processes, and print tables."""

import os
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass

REGIONCLI = (sys.executable, "-m", "regioncli")
# A child's peak memory starts from its parent's, so it is measured from a parent that has loaded nothing.
_MEASURE = """import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - start
print(os.waitstatus_to_exitcode(status), seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)"""


@dataclass(frozen=True)
class Cost:
    """`megabytes` is the peak memory of the largest process."""

    status: int
    seconds: float
    cpu: float
    megabytes: int


def measure(command: Iterable[object], check: bool = True) -> Cost:
    """Run a command, given by the full path of its program, with numpy free to choose its own kernels."""
    free = {name: value for name, value in os.environ.items() if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *map(str, command)], capture_output=True, text=True, env=free
    )
    status, seconds, cpu, kilobytes = map(float, done.stdout.split()[-4:])
    if check and status:
        raise RuntimeError(done.stderr)
    return Cost(int(status), round(seconds, 2), round(cpu, 2), int(kilobytes // 1024))


def print_header(*columns: str) -> None:
    print()
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
