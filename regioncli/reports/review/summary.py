"""The head of the review page: what the run was, and how it went."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean

from regioncli import __version__
from regioncli.reports.tables import Report, Row

DOUBTFUL_BELOW = 0.8
TITLES = {
    "iou": "IoU", "class_iou": "class IoU", "boundary_f": "boundary F", "asa": "ASA", "j": "J", "f": "F",
    "confidence_before": "confidence as given", "shift": "largest shift, pixels",
}  # fmt: skip
_TELLING_SETTINGS = ("method", "weights", "decisions", "min_confidence", "max_shift")
_MAIN_SCORES = ("iou", "asa")
_NOT_ESTIMATED = ("empty", "full", "one-pixel", "given", "lost", "failed")  # their figures say nothing of the method


@dataclass(frozen=True)
class Figure:
    """A tile at the head of the page. A click on it lists the items that have the flag or status `shows`."""

    title: str
    value: str
    shows: str = ""
    alarming: bool = False


def main_score(columns: Sequence[str]) -> str | None:
    """The score by which an item got better or worse, if the run had truth."""
    return next((name for name in _MAIN_SCORES if f"{name}_after" in columns), None)


def flags(row: Row, score: str | None) -> list[str]:
    """Why an item deserves a look."""
    before, after, confidence = row.get(f"{score}_before"), row.get(f"{score}_after"), row.get("confidence")
    doubtful = confidence is not None and confidence < DOUBTFUL_BELOW and row["status"] not in _NOT_ESTIMATED
    worse = before is not None and after is not None and after < before
    return ["doubtful"] * doubtful + ["worse"] * worse


def describe_run(report: Report) -> dict[str, str]:
    facts = {**report.inputs, **{name.replace("_", " "): report.settings.get(name) for name in _TELLING_SETTINGS}}
    facts |= {"date": f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}", "version": __version__}
    return {name: str(value) for name, value in facts.items() if value is not None}


def figures(report: Report, rows: Sequence[Row]) -> list[Figure]:
    """Counts, failures first, and then the means."""
    score = main_score(report.columns)
    statuses = Counter(row["status"] for row in rows)
    flagged = Counter(flag for row in rows for flag in flags(row, score))
    found = [Figure("items", f"{len(rows):,}")]
    for status in sorted(statuses, key=lambda status: status != "failed"):
        found.append(Figure(status, f"{statuses[status]:,}", status, alarming=status == "failed"))
    if "confidence" in report.columns:
        found.append(Figure("doubtful", f"{flagged['doubtful']:,}", "doubtful"))
    if score:
        found.append(Figure("got worse", f"{flagged['worse']:,}", "worse", alarming=flagged["worse"] > 0))
    return found + _means(report, [row for row in rows if row["status"] not in _NOT_ESTIMATED])


def _means(report: Report, rows: Sequence[Row]) -> list[Figure]:
    def mean(column: str) -> float | None:
        values = [row[column] for row in rows if row.get(column) is not None]
        return fmean(values) if values else None

    texts = {}
    for name in ("confidence", *_MAIN_SCORES, "boundary_f", "boundary_recall"):
        before, after, only = mean(f"{name}_before"), mean(f"{name}_after"), mean(name)
        if before is not None and after is not None:
            texts[name] = f"{before:.3f} → {after:.3f} ({after - before:+.3f})"
        elif only is not None:
            texts[name] = f"{only:.3f}"
    texts |= {name: f"{report.totals[name]:.3f}" for name in ("j", "f") if report.totals.get(name) is not None}
    return [Figure(f"mean {TITLES.get(name, name.replace('_', ' '))}", text) for name, text in texts.items()]
