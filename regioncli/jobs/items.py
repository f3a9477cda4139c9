"""The plain values that a batch is made of. A pool or a cluster can carry them."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any

from regioncli.errors import RegionError
from regioncli.reports.tables import Row


@dataclass(frozen=True, slots=True)
class Item:
    """One unit of work. It is redone when the content of `inputs` or the repr of `detail` changes.

    `outputs` are all the paths that it may write. An item with a `verdict` is not run: that is its report row.
    """

    name: str
    inputs: tuple[str | None, ...] = ()
    outputs: tuple[str, ...] = ()
    detail: Any = None
    verdict: Row | None = None


@dataclass(frozen=True)
class Outcome:
    """Report rows, each with a `status`, and the files to write. Workers only encode: the runner alone writes."""

    rows: list[Row]
    files: dict[str, bytes] = field(default_factory=dict)


Task = Callable[[Item], Outcome]
Outcomes = Generator[tuple[Item, Outcome], None, None]


def failure(message: str) -> Outcome:
    return Outcome([{"status": "failed", "message": message}])


def attempt(task: Task, item: Item) -> Outcome:
    """Run one item, so that whatever goes wrong costs that item alone."""
    try:
        return task(item)
    except RegionError as error:
        return failure(str(error))
    except MemoryError:
        return failure(f"{source(item)}: there was not enough memory; try fewer --jobs")
    except Exception as error:
        return failure(f"{source(item)}: unexpected {type(error).__name__}: {error}; please report this")


def died(item: Item) -> Outcome:
    return failure(f"{source(item)}: the worker died, perhaps for lack of memory; run again, or try fewer --jobs")


def source(item: Item) -> str:
    return next(filter(None, item.inputs), item.name)
