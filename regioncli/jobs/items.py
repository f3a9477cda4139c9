"""The plain values that a batch is made of. A pool or a cluster can carry them."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from regioncli.datasets.model import Content
from regioncli.errors import RegionError
from regioncli.reports.tables import Row


class Item(NamedTuple):
    """One unit of work on its `subject`, a sample or a clip. With a `verdict` it is not run: that is its report row.

    Its result follows from the content of `inputs` and the repr of `detail`, and its scores also from `truth` and
    `truth_detail`. `outputs` are all the paths that it may write. It also runs again when the repr of `choices`
    changes. It gets the `memo` of its last run back if its result follows from the same things.
    """

    key: str
    subject: Any = None
    inputs: Sequence[str] = ()
    outputs: Sequence[str] = ()
    detail: Any = None
    truth: Sequence[str] = ()
    truth_detail: Any = None
    verdict: Row | None = None
    choices: Any = None
    memo: bytes | None = None

    @property
    def source(self) -> str:
        return next(iter(self.inputs), self.key)


@dataclass(frozen=True)
class Outcome:
    """What a worker hands the store: report rows, each with a `status`, and the `files` to write.

    `previews` are the review page's files, which nobody edits. `parts` go into the files that cover all images.
    """

    rows: list[Row]
    files: Mapping[str, Content] = field(default_factory=dict)
    previews: Mapping[str, bytes] = field(default_factory=dict)
    parts: Sequence[str] = ()
    memo: bytes | None = None


Task = Callable[[Item], Outcome]
Outcomes = Generator[tuple[Item, Outcome], None, None]


def failed(message: str) -> Row:
    return {"status": "failed", "message": message}


def attempt(task: Task, item: Item) -> Outcome:
    """Run one item, so that whatever goes wrong costs that item alone."""
    try:
        return task(item)
    except RegionError as error:
        message = str(error)
    except MemoryError:
        message = f"{item.source}: there was not enough memory; try fewer --jobs"
    except Exception as error:
        message = f"{item.source}: unexpected {type(error).__name__}: {error}; please report this"
    return Outcome([failed(message)])


def died(item: Item) -> Outcome:
    message = f"{item.source}: the worker died, perhaps for lack of memory; run again, or try fewer --jobs"
    return Outcome([failed(message)])
