"""The one batch runner: skip what is up to date, run the rest in parallel, write the files and the reports."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from regioncli.errors import InputError
from regioncli.files.names import STATE_NAME
from regioncli.jobs.console import complain, inform, printable, with_progress
from regioncli.jobs.cores import affordable_jobs
from regioncli.jobs.items import Item, Outcome, Outcomes, Task, failure, source
from regioncli.jobs.ledger import Ledger, open_ledger
from regioncli.jobs.overwrites import refuse_overwrites
from regioncli.reports.tables import Report, Row, write_report
from regioncli.settings.batch import BatchOptions

EDITED = "the output was edited by hand and is kept"


@dataclass(frozen=True)
class Destination:
    """Where a batch keeps its ledger, and the report that it writes unasked."""

    state: Path
    report: Path | None = None

    @classmethod
    def folder(cls, out: Path) -> "Destination":
        return cls(out / STATE_NAME, out / "report.csv")


class Batch:
    """Get one from `open_batch`. A row's first column, named `label`, is its item's name unless the task sets it."""

    def __init__(self, items: Sequence[Item], ledger: Ledger, reports: Sequence[Path], options: BatchOptions) -> None:
        self.ledger, self.failures = ledger, 0
        self._items, self._reports, self._options = items, reports, options
        self._edited: set[str] = set()

    def run(self, task: Task, *, resume: bool = True) -> None:
        """Bring every item up to date. `task` is picklable, and its repr shows every setting that affects a result.

        Without `resume` every item runs: that is for tasks that keep a ledger of their own.
        """
        recipe, signatures = repr(task), {}

        def sign(item: Item) -> str:
            return self.ledger.signature(f"{recipe} {item.detail!r} {len(item.outputs)}", item.inputs)

        def signed(items: Iterable[Item]) -> Iterator[Item]:
            for item in items:
                signatures[item.name] = sign(item)  # before the work, so that a change during it is noticed later
                yield item

        due = []
        for item in self._items:
            record = self.ledger.get(item.name) if resume and not (item.verdict or self._options.force) else None
            if item.verdict:
                self._announce(item, item.verdict["status"], [item.verdict])
            elif record and record["signature"] == sign(item) and self._is_whole(item, record["outputs"]):
                self._announce(item, "up to date", record["rows"])
            else:
                due.append(item)
        if self._options.dry_run:
            for item in due:
                self._announce(item, "to do" if all(map(self.ledger.may_replace, item.outputs)) else "blocked", [])
            return
        options = replace(self._options, jobs=affordable_jobs(self._options.jobs, [source(item) for item in due]))
        with closing(run_items(task, signed(due), len(due), options)) as outcomes:
            for item, outcome in with_progress(outcomes, len(due)):
                self._finish(item, outcome, signatures.pop(item.name))

    def rows(self, label: str = "image") -> Iterator[Row]:
        """Every item's rows, in the order planned, whichever run made them."""
        for item in self._items:
            for row in [item.verdict] if item.verdict else self.ledger.get(item.name)["rows"]:
                edited = {"status": "edited", "message": EDITED} if item.name in self._edited else {}
                yield {label: item.name, **row, **edited}

    def report(
        self, command: str, columns: Sequence[str], settings: Mapping[str, Any], totals: Mapping[str, Any] | None = None
    ) -> None:
        """Write the reports, and on a terminal a tally."""
        if self._options.dry_run:
            return
        report = Report(command, columns, lambda: self.rows(columns[0]), settings, totals or {})
        for path in self._reports:
            try:
                self._write_report(report, path)
            except InputError as error:
                self.failures += 1
                complain(str(error))
        if os.isatty(2):
            tally = Counter(row["status"] for row in self.rows())
            where = f"; see {self._reports[-1]}" if self._reports else ""
            inform(", ".join(f"{count} {status}" for status, count in tally.most_common()) + where)

    def _write_report(self, report: Report, path: Path) -> None:
        unknown = not self.ledger.written(path) and path.is_file()
        with self.ledger.writing(path, checked=unknown) as draft:
            write_report(report, path.suffix, draft)
            if unknown and not starts_alike(path, draft):  # else it is the report of a run on another folder
                self.ledger.check_replaceable(path)

    def _is_whole(self, item: Item, written: list[int]) -> bool:
        """Whether the outputs are still there. One that was edited by hand counts, and is marked."""
        changed = [item.outputs[index] for index in written if not self.ledger.is_own(item.outputs[index])]
        if not all(self.ledger.holds_data(path) and self.ledger.written(path) for path in changed):
            return False
        if changed:
            self._edited.add(item.name)
        return True

    def _finish(self, item: Item, outcome: Outcome, signature: str) -> None:
        previous = self.ledger.get(item.name)
        if previous:
            self.ledger.put(item.name, {**previous, "signature": None})  # a kill from here on must not look finished
        try:
            for path, data in outcome.files.items():
                if self.ledger.was_edited_from(path, data):
                    self._edited.add(item.name)
                else:
                    self.ledger.write(path, data)
        except InputError as error:
            outcome = failure(str(error))
            self._edited.discard(item.name)
        if previous and outcome.files:
            for path in item.outputs:
                if path not in outcome.files and self.ledger.is_own(path):
                    Path(path).unlink()  # the mask's format changed, and two files would bear one stem
        failed = not outcome.files and any(row["status"] == "failed" for row in outcome.rows)
        written = [item.outputs.index(path) for path in outcome.files]
        self.ledger.put(
            item.name, {"signature": None if failed else signature, "outputs": written, "rows": outcome.rows}
        )
        self._announce(item, "done", outcome.rows)

    def _announce(self, item: Item, plan: str, rows: list[Row]) -> None:
        if self._options.dry_run:
            arrow = f" -> {item.outputs[0]}" if item.outputs else ""
            print(printable(f"{plan}: {' + '.join(filter(None, item.inputs)) or item.name}{arrow}"))
        for row in rows:
            if row["status"] == "failed":
                self.failures += 1
                complain(row["message"])


@contextmanager
def open_batch(items: Sequence[Item], destination: Destination, options: BatchOptions) -> Iterator[Batch]:
    """Check that no output would replace an input or another output, then lock the destination."""
    reports = list(dict.fromkeys(filter(None, [destination.report, *options.reports])))
    refuse_overwrites([*items, Item("the report", outputs=tuple(map(str, reports)))])
    with open_ledger(destination.state, force=options.force, dry_run=options.dry_run) as ledger:
        yield Batch(items, ledger, reports, options)


def run_items(task: Task, items: Iterable[Item], count: int, options: BatchOptions) -> Outcomes:
    """Run `count` items on the cluster or on this machine's cores. Closing the generator stops them."""
    if options.dask and count:
        from regioncli.jobs.cluster import run_on_cluster

        return run_on_cluster(task, items, options.dask)
    from regioncli.jobs.pool import run_locally

    return run_locally(task, items, count, options.jobs)


def starts_alike(first: Path, second: Path) -> bool:
    """Whether two files share their first line, which in a report names the tool or the columns."""
    with first.open("rb") as one, second.open("rb") as other:
        return one.readline(4096) == other.readline(4096)
