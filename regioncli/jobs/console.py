"""What a running batch says: failures always, progress only on a terminal."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from regioncli.reports.scores import score_lines
from regioncli.reports.tables import Report, totals

T = TypeVar("T")


def with_progress(steps: Iterable[T], total: int | None, unit: str = "image") -> Iterable[T]:
    if not sys.stderr.isatty() or total in (0, 1):
        return steps
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # a thread would make forking workers unsafe
    return tqdm(steps, total=total, unit=unit, leave=False)


def complain(message: str, prefix: str = "Error: ") -> None:
    """Name a failure on standard error, above any progress bar."""
    print("\r\033[K" if sys.stderr.isatty() else "", prefix, printable(message), sep="", file=sys.stderr)


def say(line: str) -> None:
    """Print a line that may hold names which the stream's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding))


def say_scores(report: Report) -> None:
    for line in score_lines(totals(report)):
        say(line)


def printable(text: str) -> str:
    """Escape what a file's name could use to break a line or steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def inform(message: str) -> None:
    """Tell someone who is watching."""
    if sys.stderr.isatty():
        print(message, file=sys.stderr)
