"""The one scorer: regions of any format against a ground truth of any format."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple

import cv2
import numpy as np

from regioncli.datasets import patches
from regioncli.datasets.model import Size
from regioncli.datasets.regions import Regions
from regioncli.datasets.tallies import (
    Tally,
    class_map,
    is_labelled_by_id,
    tally_classes,
    tally_instances,
    tally_objects,
)
from regioncli.datasets.truth import CLASS_NUMBERS, true_mask, unknown_pixels
from regioncli.files.masks import Mask
from regioncli.labels.kinds import are_instances
from regioncli.labels.quality import achievable_accuracy, boundary_recall
from regioncli.mask_kinds import distinct
from regioncli.matching import match_ids
from regioncli.metrics import boundary_f, boundary_iou, boundary_radius, boundary_width, confusion, iou, score
from regioncli.reports.tables import Row
from regioncli.results import Patch


class Comparison(NamedTuple):
    """Maps in the same ids, or all boolean, and the pixels where the truth does not say.

    `kind` is "object", "classes" or "instances". Each result has a tally for the data set's scores.
    """

    truth: np.ndarray
    results: list[np.ndarray]
    unknown: np.ndarray | None
    kind: str
    tallies: list[Tally]


def compare(truth: Regions, *results: Regions, ids: str = "auto") -> Comparison:
    """Classes are compared by their ids, and instances matched by their overlap. Otherwise all is one object.

    `ids` says what two label maps hold; "numbered" only that a lone 1 is a class. The first result decides for all.
    """
    true, first = true_mask(truth), results[0].as_mask()
    true_ids, maps = true.labels, [each.as_mask().labels for each in results]
    if truth.mask is not None and results[0].mask is not None:
        kind = ids if ids in ("classes", "instances") else _kind_of_maps(true, first, ids == "numbered")
    elif not true.kind == first.kind == "ids":
        kind = "object"
    elif truth.mask is None and results[0].mask is None:
        kind = "instances"
    else:
        # A label map may number classes or instances, so objects meet it in the way that agrees better.
        by_class = class_map(truth, true_ids), [class_map(*pair) for pair in zip(results, maps, strict=True)]
        tries = {"classes": by_class, "instances": (true_ids, maps)}
        qualities = {name: match_ids(confusion(a, b[0])).detections.panoptic_quality for name, (a, b) in tries.items()}
        true_ids, maps = tries[kind := max(qualities, key=qualities.__getitem__)]
    if kind == "object":
        true_ids, maps = true_ids != 0, [each != 0 for each in maps]
    elif kind == "instances":
        true_ids, maps = _as_instances(true, true_ids), [_as_instances(first, each) for each in maps]
    unknown = unknown_pixels(true, kind == "object")
    counts = [confusion(true_ids, each, unknown) for each in maps]
    if kind == "instances" or (kind == "classes" and not (truth.mask and results[0].mask)):
        maps = [match_ids(pairs).renumbered(each) for pairs, each in zip(counts, maps, strict=True)]
        if kind == "classes" and not all(map(is_labelled_by_id, (truth, *results))):
            counts = [confusion(true_ids, each, unknown) for each in maps]
    if truth.mask is None and results[0].mask is None:
        tallies = [tally_objects(truth, each, unknown) for each in results]
    else:
        tallies = list(map(tally_instances if kind == "instances" else tally_classes, counts))
    return Comparison(true_ids, maps, unknown, kind, tallies)


def number_alike(true: set[float], found: set[float], numbered: bool = False) -> bool:
    """Whether two sides' ids, less background and void, are of one numbering, and not merely "foreground"."""
    lone_one = {1} in (true, found) and true and found and not true & found
    if {255} in (true, found) or true == {128, 255} or (lone_one and not numbered):
        return False
    small = max(true | found, default=0) < CLASS_NUMBERS
    return small or not (true and found) or (max(len(true), len(found)) > 1 and bool(true & found))


def _kind_of_maps(truth: Mask, given: Mask, numbered: bool) -> str:
    if truth.soft or given.soft:
        return "object"
    true_ids, found_ids = truth.labels, given.labels
    true, found = (set(distinct(ids).tolist()) - {0} for ids in (true_ids, found_ids))
    deep = truth.values.dtype in (np.uint16, np.uint32) and truth.coding.colors is None
    if (
        len(true) > 1
        and (deep or match_ids(confusion(true_ids, found_ids)).ids_are_unrelated)
        and are_instances(true_ids)
    ):
        return "object" if found and given.kind == "binary" else "instances"
    in_palettes = all(each.coding.palette is not None and each.kind == "ids" for each in (truth, given))
    return "classes" if in_palettes or number_alike(true, found, numbered) else "object"


def _as_instances(mask: Mask, ids: np.ndarray) -> np.ndarray:
    """Those of a binary or soft mask are its pieces."""
    return ids if mask.kind == "ids" else cv2.connectedComponents((ids != 0).view(np.uint8))[1]


def score_maps(compared: Comparison, endings: Sequence[str] = ("",)) -> Row:
    """The scores of each result, in columns with these endings."""
    row: Row = {"compared_as": compared.kind, "tallies": dict(zip(endings, compared.tallies, strict=True))}
    for ending, ids in zip(endings, compared.results, strict=True):
        scores = asdict(score(compared.truth, ids, compared.unknown))
        row |= {name + ending: round(value, 6) for name, value in scores.items()}
    return row


def score_segments(true_ids: np.ndarray, unknown: np.ndarray | None, results: Mapping[str, np.ndarray]) -> Row:
    """The scores of over-segmentations, whose ids mean nothing by themselves."""
    return {
        f"{name}_{when}": round(measure(labels, true_ids, None if unknown is None else ~unknown), 6)
        for name, measure in (("asa", achievable_accuracy), ("boundary_recall", boundary_recall))
        for when, labels in results.items()
    }


def score_track(truth: np.ndarray, result: np.ndarray) -> Row:
    """J and F of one object in one frame."""
    return {"j": round(iou(truth, result), 6), "f": round(boundary_f(truth, result), 6)}


def score_object(before: Patch, after: Patch, truth: Patch | None, size: Size) -> Row:
    if truth is None:
        return {}
    true, *masks = (np.pad(patch.values, 1) for patch in patches.aligned([truth, before, after]))
    row: Row = {}
    for when, mask in zip(("before", "after"), masks, strict=True):
        row[f"erroneous_pixels_{when}"] = int(np.count_nonzero(true != mask))
        row[f"iou_{when}"] = round(iou(true, mask), 6)
        row[f"boundary_f_{when}"] = round(boundary_f(true, mask, boundary_radius(size)), 6)
        row[f"boundary_iou_{when}"] = round(boundary_iou(true, mask, boundary_width(size)), 6)
    return row
