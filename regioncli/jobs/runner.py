"""The one runner: skip what is up to date, run the rest in parallel, store the outcomes and write the reports."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from regioncli.datasets.model import Content, Output
from regioncli.errors import InputError, UsageError
from regioncli.files.names import STATE_NAME, report_beside, state_beside
from regioncli.jobs.console import complain, inform, say, with_progress
from regioncli.jobs.cores import affordable_jobs
from regioncli.jobs.items import Item, Outcome, Outcomes, Task
from regioncli.jobs.overwrites import refuse_overwrites
from regioncli.jobs.store import EDITED, Signature, Store, hashed, open_store
from regioncli.reports.drawing import remove_other_previews
from regioncli.reports.tables import Report, Row
from regioncli.reports.writing import is_report_like, write_report
from regioncli.settings.batch import BatchOptions

_COMMAND, _ASSEMBLED = "/command", "/assembled"
_ORPHANED = {"status": "orphaned", "message": "its input is gone or renamed; its output stays"}


@dataclass(frozen=True)
class Destination:
    """Where a batch keeps its store, the report that it writes unasked, and the files that cover all its items."""

    state: Path | None = None
    report: Path | None = None
    shared: Sequence[Path] = ()

    @classmethod
    def of(cls, output: Output, shared: Sequence[Path] = (), reported: bool = False) -> "Destination":
        """Those of a folder lie in it. A single file has its store beside it, and its report if `reported`."""
        out = output.path
        if output.file != out:
            return cls(out / STATE_NAME, out / "report.csv", shared)
        return cls(state_beside(out), report_beside(out) if reported else None, shared)

    def reports(self, options: BatchOptions) -> list[Path]:
        return list(dict.fromkeys(filter(None, [self.report, *options.reports])))


class Batch:
    """Get one from `open_batch`. `failures` counts the rows that failed and the files that could not be written."""

    def __init__(self, command: str, items: Sequence[Item], store: Store, to: Destination, options: BatchOptions):
        self.store, self.failures, self.reports = store, 0, to.reports(options)
        self._command, self._items, self._options = command, items, options
        self._basis = 0  # of all the items, in whatever order they finish
        self._orphans: list[str] = []
        self._is_edited = False  # whether the one file that holds all the results is

    def run(self, task: Task, recipe: str | None = None, extras: str = "", page: str | None = None) -> None:
        """Bring every item up to date. `recipe` shows every setting that a result follows from, `extras` the others.

        Without a recipe every item runs: that is for tasks that keep no state, or their own. Previews made for another
        review `page` do not count.
        """
        store, signatures, due = self.store, {}, []

        def sign(item: Item) -> Signature:
            if recipe is None:
                return Signature("", None)
            found = store.sign(f"{recipe} {item.detail!r}", item.inputs, f"{extras} {item.truth_detail!r}", item.truth)
            return found._replace(page=page) if page else found

        def signed(items: Iterable[Item]) -> Iterator[Item]:
            for item in items:
                signatures[item.key] = sign(item)  # before the work, so that a change during it is noticed
                yield item._replace(memo=store.memo(item.key, signatures[item.key]))

        for item in self._items:
            if item.verdict:
                self._announce(item, item.verdict["status"], [item.verdict])
            elif store.has(item.key) and store.is_current(item.key, signature := sign(item), item.choices):
                self._basis ^= int(hashed(item.key, signature.basis), 16)
                self._announce(item, "up to date", store.rows(item.key))
            else:
                due.append(item)
        if self._options.dry_run:
            for item in due:
                self._announce(item, "to do" if all(map(store.ledger.may_replace, item.outputs)) else "blocked", [])
            return
        sources = [item.source for item in due]
        options = replace(self._options, jobs=affordable_jobs(self._options.jobs, sources, self._command))
        with closing(_run_items(task, signed(due), len(due), options)) as outcomes:
            for item, outcome in with_progress(outcomes, len(due)):
                signature = signatures.pop(item.key)
                self._basis ^= int(hashed(item.key, signature.basis), 16)
                if not ((outcome.files or outcome.parts) and store.ledger.untouched([*item.inputs, *item.truth])):
                    signature = signature._replace(full=None)
                self._announce(item, "done", store.commit(item.key, signature, outcome, item.outputs, item.choices))

    def assemble(
        self, make: Callable[[Iterable[str]], Mapping[str, Content]], recipe: str, inputs: Sequence[str], whole: bool
    ) -> None:
        """Write the files that `make` builds from all the items' parts. `inputs` are those that no item has signed.

        `whole` says that they hold the results themselves.
        """
        choices = [(item.key, item.choices) for item in self._items if item.choices]
        signature = self.store.sign(f"{recipe} {self._basis} {choices}", inputs, hashed(*map(hashed, self._parts())))
        signature = signature._replace(inputs=[*inputs, *(path for item in self._items for path in item.inputs)])
        if not self.store.is_current(_ASSEMBLED, signature):
            with self._guarded():
                for row in self.store.commit(_ASSEMBLED, signature, Outcome([], make(self._parts()))):
                    self.fail(row["message"])
        self._is_edited = whole and self.store.is_edited(_ASSEMBLED)

    def has_parts(self) -> bool:
        return any(self._parts())

    def _parts(self) -> Iterator[str]:
        return (part for item in self._items if not item.verdict for part in self.store.record(item.key).parts)

    def find_orphans(self) -> None:
        """List the results of earlier runs that no input leads to any more, and delete their previews."""
        planned = {item.key for item in self._items if not item.verdict}
        for key in (key for key in self.store.keys() if key not in planned):  # noqa: SIM118
            record, ledger = self.store.record(key), self.store.ledger
            for path in map(ledger.path, record.previews):
                ledger.remove(path)
            elsewhere = record.has_result and not (record.files or record.parts)  # as a clip's files are
            if elsewhere or any(map(os.path.lexists, map(ledger.path, record.files))):
                self._orphans.append(key)

    def rows(self, label: str = "image") -> Iterator[Row]:
        """Every item's rows, in the order planned, whichever run made them. The column `label` has the item's key."""
        edited = EDITED if self._is_edited else {}
        for item in self._items:
            for row in [item.verdict] if item.verdict else self.store.rows(item.key):
                yield {label: item.key, **row, **({} if row["status"] in ("failed", "skipped") else edited)}
        yield from ({label: key, **_ORPHANED} for key in self._orphans)

    def report(
        self, columns: Sequence[str], amend: Callable[[Iterator[Row]], Iterator[Row]] = iter, **facts: Any
    ) -> Report:
        """Write the reports, and on a terminal a tally. `facts` are the other fields of a `Report`."""
        report = Report(self._command, columns, lambda: amend(self.rows(columns[0])), **facts)
        for path in self.reports:
            with self._guarded():
                if path.suffix.lower() == ".html":
                    remove_other_previews(path, self.rows())
                content = partial(write_report, report, path.suffix)
                self.store.ledger.write(path, content, yields=partial(self._yields, path))
        if os.isatty(2):
            tally = Counter(row["status"] for row in self.rows())
            where = f"; see {self.reports[-1]}" if self.reports else ""
            inform(", ".join(f"{number} {status}" for status, number in tally.most_common()) + where)
        return report

    def fail(self, message: str) -> None:
        self.failures += 1
        complain(message)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.fail(str(error))

    def _yields(self, path: Path, draft: Path) -> bool:
        """A report that someone has edited moves aside, and that of a run on another folder is replaced."""
        if not self.store.ledger.written(path):
            return is_report_like(path, draft)
        names = (path.with_suffix(f".edited{number or ''}{path.suffix}") for number in count())
        path.rename(aside := next(name for name in names if not name.exists()))
        inform(f"{path} was edited, and is kept as {aside}")
        return True

    def _announce(self, item: Item, plan: str, rows: Sequence[Row]) -> None:
        if self._options.dry_run:
            say(" -> ".join([f"{plan}: {' + '.join([*item.inputs, *item.truth]) or item.key}", *item.outputs[:1]]))
        for row in rows:
            if row["status"] == "failed":
                self.fail(row["message"])
            elif row["status"] == "vanished":
                complain(row["message"], prefix="")


@contextmanager
def open_batch(
    command: str, items: Sequence[Item], destination: Destination, options: BatchOptions, claims: Iterable[Item] = ()
) -> Iterator[Batch]:
    """Check that no output would replace an input or another output, then lock the destination.

    `claims` list what else the run reads and writes.
    """
    wholes = [Item("the output", outputs=[str(path)]) for path in [*destination.shared, *destination.reports(options)]]
    refuse_overwrites([*items, *claims, *wholes])
    with open_store(destination.state, force=options.force, dry_run=options.dry_run) as store:
        if (earlier := store.get(_COMMAND)) not in (None, command) and not options.force:
            raise UsageError(f"{destination.state}: the results here are those of {earlier}; write elsewhere")
        for path in destination.shared:
            if not store.ledger.written(path) and not options.dry_run:
                store.ledger.check_replaceable(path)
        store.put(_COMMAND, command)
        yield Batch(command, items, store, destination, options)


def _run_items(task: Task, items: Iterable[Item], number: int, options: BatchOptions) -> Outcomes:
    """Run so many items on the cluster or on this machine's cores. Closing the generator stops them."""
    if options.dask and number:
        from regioncli.jobs.cluster import run_on_cluster

        return run_on_cluster(task, items, options.dask)
    from regioncli.jobs.pool import run_locally

    return run_locally(task, items, number, options.jobs)
