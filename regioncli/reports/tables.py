"""Reports as CSV and JSON."""

import csv
import json
import platform
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from regioncli import __version__

FORMAT = 1

Row = dict[str, Any]

_LIBRARIES = ("numpy", "opencv-python-headless", "pillow", "pykdtree", "scipy")
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Report:
    """`rows` streams the rows anew at each call. A row may lack a column, or carry more keys for the review page.

    `totals` adds a command's own figures to the counts and means.
    """

    command: str
    columns: Sequence[str]
    rows: Callable[[], Iterable[Row]]
    settings: Mapping[str, Any] = field(default_factory=dict)
    totals: Mapping[str, Any] = field(default_factory=dict)


def write_report(report: Report, suffix: str, file: Path) -> None:
    """Write `report` to `file` in the format that `suffix` names."""
    with file.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        if suffix.lower() == ".csv":
            table = csv.writer(stream)
            table.writerow(report.columns)
            table.writerows([_as_text(row.get(column)) for column in report.columns] for row in report.rows())
        elif suffix.lower() == ".json":
            stream.writelines(_json_lines(report))
        else:
            from regioncli.reports.review import write_page

            write_page(report, stream)


def totals(report: Report) -> dict[str, Any]:
    """The number of rows, their count by status, and the mean of each column of numbers."""
    statuses: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    sums: defaultdict[str, float] = defaultdict(float)
    for row in report.rows():
        statuses[row["status"]] += 1
        for column in report.columns:
            if isinstance(row.get(column), int | float):
                counts[column] += 1
                sums[column] += row[column]
    means = {column: round(sums[column] / counts[column], 6) for column in report.columns if counts[column]}
    return {"rows": statuses.total(), "statuses": dict(statuses), "means": means, **report.totals}


def versions() -> dict[str, str]:
    from importlib.metadata import distributions

    found = {name: library.version for name in _LIBRARIES for library in distributions(name=name)}
    return {"regioncli": __version__, "python": platform.python_version(), **found}


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_MARKS) else value


def _json_lines(report: Report) -> Iterable[str]:
    yield f'{{"tool": "regioncli", "format": {FORMAT},\n'
    head = {"command": report.command, "versions": versions(), "settings": report.settings, "totals": totals(report)}
    for key, value in head.items():
        yield f' "{key}": {json.dumps(value, default=str)},\n'
    yield ' "items": ['
    for index, row in enumerate(report.rows()):
        yield ("," if index else "") + "\n  " + json.dumps({column: row.get(column) for column in report.columns})
    yield "\n ]}\n"
