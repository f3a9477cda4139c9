"""A data set's scores, which are sums over its images and not means of theirs, and scores as lines of text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from statistics import fmean
from typing import Any

_PRINTED = ("erroneous_pixels", "iou", "boundary_f", "boundary_iou", "class_iou", "asa", "boundary_recall", "j", "f")
_INSTANCES = ("panoptic_quality", "f1", "true_positives", "false_positives", "false_negatives")
_NAME_WIDTH = 18


class DatasetScores:
    """Adds up the rows' `tallies` (see `datasets.tallies`), which go by the ending of their columns' names."""

    def __init__(self) -> None:
        self._overlaps: dict[str, dict[str, list[int]]] = defaultdict(dict)
        self._detections: dict[str, Any] = {}
        self._names: dict[str, str] = {}

    def add(self, row: Mapping[str, Any]) -> None:
        for ending, tally in row.get("tallies", {}).items():
            self._names |= tally.get("names", {})
            _add_overlaps(self._overlaps[ending], tally["classes"].items())
            if "detections" in tally:
                from regioncli.matching import Detections  # which loads numpy

                self._detections[ending] = self._detections.get(ending, Detections()) + Detections(*tally["detections"])

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {}
        for ending, by_key in self._overlaps.items():
            overlaps: dict[str, list[int]] = {}
            _add_overlaps(overlaps, ((self._names.get(key, key), overlap) for key, overlap in by_key.items()))
            ious = {name: overlaps[name][0] / overlaps[name][1] for name in sorted(overlaps, key=_class_order)}
            figures[f"miou{ending}"] = round(fmean(ious.values() or [1]), 6)
            figures[f"iou_by_class{ending}"] = {name: round(iou, 6) for name, iou in ious.items()}
        for ending, found in self._detections.items():
            values = asdict(found) | {"panoptic_quality": found.panoptic_quality, "f1": found.f1}
            figures |= {name + ending: round(values[name], 6) for name in _INSTANCES}
        return figures


def score_lines(totals: Mapping[str, Any]) -> Iterator[str]:
    """The scores among a report's totals, in one column or in those of before and after; then the IoU of each class."""
    figures = {**totals["means"], **totals}
    endings = ["_before", "_after"] if any(name.endswith("_after") for name in figures) else [""]
    scores = {name: [figures.get(name + ending) for ending in endings] for name in (*_PRINTED, "miou", *_INSTANCES)}
    if len(endings) > 1:
        yield _line("", ["before", "after"])
    scores["erroneous_pixels"] = [None if mean is None else round(mean) for mean in scores["erroneous_pixels"]]
    yield from (_line(name, values) for name, values in scores.items() if any(value is not None for value in values))
    tables = [figures.get(f"iou_by_class{ending}", {}) for ending in endings]
    for name in sorted({name for table in tables for name in table}, key=_class_order):
        yield _line(f"class {name}", [table.get(name) for table in tables])


def _line(name: str, values: Iterable[object]) -> str:
    cells = (f"{value:.4f}" if isinstance(value, float) else "-" if value is None else str(value) for value in values)
    return (f"{name} ".ljust(_NAME_WIDTH) + "".join(f"{cell} ".ljust(14) for cell in cells)).rstrip()


def _add_overlaps(sums: dict[str, list[int]], overlaps: Iterable[tuple[str, Iterable[int]]]) -> None:
    for name, overlap in overlaps:
        sums[name] = [old + new for old, new in zip(sums.get(name, (0, 0)), overlap, strict=True)]


def _class_order(name: str) -> tuple[bool, str]:
    return name != "background", name.zfill(20) if name.isdecimal() else name
