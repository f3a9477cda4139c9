"""Scoring a stack against its truth, plane by plane."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from statistics import fmean

import numpy as np

from regioncli.datasets.tallies import tally_classes, tally_instances
from regioncli.datasets.truth import CLASS_NUMBERS, unknown_pixels
from regioncli.files.mask_stacks import MaskStack
from regioncli.files.masks import VOID
from regioncli.jobs import scoring
from regioncli.matching import Matching, match_ids
from regioncli.metrics import confusion, iou_by_class, score
from regioncli.reports.tables import Row

_MANY_IDS = 20  # in a deep TIFF these are cells; in NIfTI they are as often the classes of an atlas


class VolumeScores:
    """Overlaps count the voxels of the whole volume. Outlines are scored in each plane that has any, and averaged.

    With `segments`, the results are over-segmentations, whose ids mean nothing by themselves. `ids` is as in
    `scoring.compare`.
    """

    def __init__(self, truth: MaskStack, results: MaskStack, segments: bool = False, ids: str = "auto") -> None:
        others = {*truth.levels.tolist()} - {0, VOID}
        if truth.void is None and truth.kind == "ids" and VOID in truth.levels and others:
            truth.void = VOID if max(others) < CLASS_NUMBERS else None
        self._truth, self._void, self._segments = truth, results.void, segments
        true, found = ({*each.levels.tolist()} - {0, each.void} for each in (truth, results))
        self._matching = None
        if ids == "instances" or (ids != "classes" and not segments and min(len(true), len(found)) > 1):
            matching = _match(truth, results)
            are_many = len(true) >= _MANY_IDS and truth.stack.dtype.itemsize > 1 and not truth.stack.is_nifti
            self._matching = matching if ids == "instances" or are_many or matching.ids_are_unrelated else None
        numbered = {truth.kind, results.kind} <= {"ids", "binary"} and scoring.number_alike(true, found)
        self._as_ids = segments or numbered or ids == "classes" or self._matching is not None
        self._counts: dict[str, Counter[tuple[int, int]]] = defaultdict(Counter)
        self._outlines: dict[str, list[float]] = defaultdict(list)

    def add(self, index: int, results: Mapping[str, np.ndarray]) -> None:
        """Count one plane of each result. Its key ends the names of its columns."""
        truth = self._truth.mask(index)
        true, unknown = truth.labels, unknown_pixels(truth)
        true = true if self._as_ids else true != 0
        for ending, ids in results.items():
            ids = ids * (ids != self._void) if self._as_ids else (ids != 0) & (ids != self._void)
            ids = self._matching.renumbered(ids) if self._matching else ids
            self._counts[ending].update(confusion(true, ids, unknown))
            if self._segments:
                scores = scoring.score_segments(true, unknown, {ending[1:]: ids})
                self._outlines[f"boundary_recall{ending}"].append(scores[f"boundary_recall{ending}"])
            elif true.any() or ids.any():
                plane = score(true, ids, unknown)
                self._outlines[f"boundary_f{ending}"].append(plane.boundary_f)
                self._outlines[f"boundary_iou{ending}"].append(plane.boundary_iou)

    def row(self) -> Row:
        row: Row = {name: fmean(values) for name, values in self._outlines.items()}
        for ending, counts in self._counts.items():
            if self._segments:
                largest = {found: pixels for (_, found), pixels in reversed(counts.most_common())}
                row[f"asa{ending}"] = sum(largest.values()) / max(counts.total(), 1)
                continue
            classes = iou_by_class(counts)
            row[f"erroneous_pixels{ending}"] = sum(pixels for (true, found), pixels in counts.items() if true != found)
            row[f"iou{ending}"] = fmean([overlap for number, overlap in classes.items() if number] or [1])
            row[f"class_iou{ending}"] = fmean(classes.values() or [1])
        row = {name: round(value, 6) for name, value in row.items()}
        if not self._segments:
            tally = tally_instances if self._matching else tally_classes
            row["tallies"] = {ending: tally(counts) for ending, counts in self._counts.items()}
            row["compared_as"] = "instances" if self._matching else "classes" if self._as_ids else "object"
        return row


def _match(truth: MaskStack, results: MaskStack) -> Matching:
    """Instances are matched once for the whole volume, which takes a pass of its own."""
    counts: Counter[tuple[int, int]] = Counter()
    for true, found in ((truth.mask(index), results.mask(index)) for index in range(len(truth))):
        counts.update(confusion(true.labels, found.labels, unknown_pixels(true)))
    return match_ids(counts)
