"""Reports as CSV and JSON."""

import csv
import json
import platform
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, TextIO

from regioncli import __version__
from regioncli.reports.scores import DatasetScores

FORMAT = 1

Row = dict[str, Any]

_LIBRARIES = ("numpy", "opencv-python-headless", "pillow", "pykdtree", "scipy")
_AS_GIVEN = ("empty", "full", "one-pixel", "given")  # their confidence of 1 says nothing of the method
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Report:
    """`rows` streams the rows anew at each call. A row may lack a column, or carry more keys for the review page.

    `totals` adds a command's own figures to the counts and means. `inputs` are the paths as they were typed.
    """

    command: str
    columns: Sequence[str]
    rows: Callable[[], Iterable[Row]]
    settings: Mapping[str, Any] = field(default_factory=dict)
    totals: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, str] = field(default_factory=dict)


def write_table(report: Report, suffix: str, stream: TextIO) -> None:
    """As CSV or JSON, whichever `suffix` names."""
    if suffix.lower() == ".csv":
        table = csv.writer(stream)
        table.writerow(report.columns)
        table.writerows([_as_text(row.get(column)) for column in report.columns] for row in report.rows())
    else:
        stream.writelines(_json_lines(report))


def totals(report: Report) -> dict[str, Any]:
    """The number of rows, their count by status, the mean of each column of numbers, and the data set's scores."""
    statuses: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    sums: defaultdict[str, float] = defaultdict(float)
    scores = DatasetScores()
    for row in report.rows():
        scores.add(row)
        statuses[row["status"]] += 1
        for column in report.columns:
            if isinstance(row.get(column), int | float) and not (
                column.startswith("confidence") and row["status"] in _AS_GIVEN
            ):
                counts[column] += 1
                sums[column] += row[column]
    means = {column: round(sums[column] / counts[column], 6) for column in report.columns if counts[column]}
    return {"rows": statuses.total(), "statuses": dict(statuses), "means": means, **scores.figures(), **report.totals}


def davis_totals(rows: Iterable[Row]) -> Row:
    """J and F: each object's mean over its frames, then the mean over the objects."""
    frames = defaultdict(list)
    for row in rows:
        if row.get("j") is not None:
            frames[f"{row.get('sequence', '')}/{row['object']}".lstrip("/")].append(row)
    objects = {name: {key: fmean(row[key] for row in own) for key in "jf"} for name, own in frames.items()}
    means = {key: fmean(scores[key] for scores in objects.values()) for key in "jf" if objects}
    return {**means, "objects": objects}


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
