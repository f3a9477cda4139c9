"""The one scorer: regions of any format against a ground truth of any format."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import cv2
import numpy as np

from regioncli.datasets import patches
from regioncli.datasets.model import Size
from regioncli.datasets.regions import Object, Regions
from regioncli.files.masks import VOID, Mask
from regioncli.labels.quality import achievable_accuracy, boundary_recall
from regioncli.mask_kinds import distinct
from regioncli.matching import match_ids
from regioncli.metrics import boundary_f, boundary_radius, confusion, iou, score
from regioncli.reports.tables import Row
from regioncli.results import Patch

_UNDECIDED = np.float32(128) / np.float32(255)
_CLASS_NUMBERS = 64  # ids below this are numbers, and not shades spread up to 255
_WIDEST_RIM = np.ones((13, 13), np.uint8)


class Comparison(NamedTuple):
    """Maps in the same ids, or all boolean, and the pixels where the truth does not say."""

    truth: np.ndarray
    results: list[np.ndarray]
    unknown: np.ndarray | None


def without_void(mask: Mask) -> np.ndarray:
    return mask.ids if mask.void is None else mask.ids * (mask.values != mask.void)


def true_mask(truth: Regions) -> Mask:
    """As in VOC and Cityscapes, 255 is void beside small class numbers, and where it is only a rim."""
    mask = truth.as_mask()
    if mask.kind != "ids" or mask.void is not None or mask.values.dtype != np.uint8 or truth.mask is None:
        return mask
    *others, top = distinct(mask.values).tolist()
    if top != VOID or not any(others) or others == [0, 128]:
        return mask
    is_rim = len(others) < _CLASS_NUMBERS and not cv2.erode((mask.values == VOID).view(np.uint8), _WIDEST_RIM).any()
    return replace(mask, void=VOID) if max(others) < _CLASS_NUMBERS or is_rim else mask


def unknown_pixels(truth: Mask, one_object: bool = False) -> np.ndarray | None:
    """Where the truth does not say: its void id, a trimap's band, or the grey 128 between black and white."""
    if truth.soft:
        return truth.values == (0.5 if truth.kind == "trimap" else _UNDECIDED)
    if one_object and truth.kind == "ids" and distinct(truth.values).tolist() == [0, 128, 255]:
        return truth.values == 128
    return None if truth.void is None else truth.values == truth.void


def compare(truth: Regions, *results: Regions) -> Comparison:
    """Ids are compared as they are where both sides number classes, and objects are matched by their overlap.

    Otherwise everything but background is one object. The first of `results` decides for all.
    """
    true, first = true_mask(truth), results[0].as_mask()
    true_ids, maps = without_void(true), [without_void(each.as_mask()) for each in results]
    if truth.mask is not None and results[0].mask is not None:
        as_ids = _number_classes(true, first)
    elif as_ids := true.kind == first.kind == "ids":
        true_ids, maps = _matched(truth, true_ids, results[0], maps)
    if not as_ids:
        true_ids, maps = true_ids != 0, [ids != 0 for ids in maps]
    return Comparison(true_ids, maps, unknown_pixels(true, not as_ids))


def _number_classes(truth: Mask, given: Mask) -> bool:
    if truth.soft or given.soft:
        return False
    if truth.coding.palette is not None and given.coding.palette is not None and truth.kind == given.kind == "ids":
        return True
    first, second = (set(distinct(mask.values).tolist()) - {0, mask.void} for mask in (truth, given))
    return max(len(first), len(second)) > 1 and bool(first & second) and {255} not in (first, second)


def _matched(
    truth: Regions, true_ids: np.ndarray, result: Regions, maps: list[np.ndarray]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """A label map may number classes or instances, so objects meet it in the way that agrees better."""
    tries = [(true_ids, maps)]
    if truth.mask is not None or result.mask is not None:
        tries.append((_by_class(truth, true_ids), [_by_class(result, ids) for ids in maps]))
    matchings = [match_ids(confusion(true, found[0])) for true, found in tries]
    best = max(range(len(tries)), key=lambda at: matchings[at].detections.panoptic_quality)
    return tries[best][0], [matchings[best].renumbered(ids) for ids in tries[best][1]]


def _by_class(regions: Regions, ids: np.ndarray) -> np.ndarray:
    classes = [regions.objects[at].tag.number + 1 for at in regions.painted()]
    return ids if regions.mask is not None else np.array([0, *classes])[ids]


def score_maps(compared: Comparison, endings: Sequence[str] = ("",)) -> Row:
    """The scores of each result, in columns with these endings."""
    return {
        name + ending: round(value, 6)
        for ending, ids in zip(endings, compared.results, strict=True)
        for name, value in asdict(score(compared.truth, ids, compared.unknown)).items()
    }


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


def true_patches(truth: Regions | None, given: Regions, chosen: Sequence[int]) -> list[Patch | None]:
    """The truth of each chosen object: the one of its id and place in its own format, else that which overlaps best.

    In a binary mask the objects are the pieces, of which one annotation may take several.
    """
    objects = [given.objects[at] for at in chosen]
    if truth is None:
        return [None] * len(objects)
    if truth.mask is None or truth.mask.kind == "ids":
        every = replace(truth, mask=truth.mask and true_mask(truth)).as_objects()
        truths = [each for each in every if each.is_region(boxes=True)]
        return [_closest(each, truths, truth.format == given.format and each.tag.id.isdecimal()) for each in objects]
    if len(objects) == 1:
        return [patches.cropped(truth.mask.ids != 0)]
    pieces = Regions.of_ids(cv2.connectedComponents((truth.mask.ids != 0).view(np.uint8))[1]).as_objects()
    return [
        patches.union([_closest(each, pieces), *(one.patch for one in pieces if 2 * _shared(one, each) > one.area)])
        for each in objects
    ]


def _closest(rough: Object, truths: Sequence[Object], by_id: bool = False) -> Patch:
    near = [truth for truth in truths if _shared(truth, rough)]
    same = [truth for truth in near if by_id and truth.tag.id == rough.tag.id]
    shapes = (truth.patch for truth in same or near)
    return max(shapes, key=lambda patch: patches.iou(patch, rough.patch), default=patches.NOTHING)


def _shared(first: Object, second: Object) -> int:
    patch = first.patch
    return int(
        np.count_nonzero(patch.values & patches.seen_through(second.patch, patch.top, patch.left, patch.values.shape))
    )


def score_object(before: Patch, after: Patch, truth: Patch | None, size: Size) -> Row:
    if truth is None:
        return {}
    true, *masks = (np.pad(patch.values, 1) for patch in patches.aligned([truth, before, after]))
    row: Row = {}
    for when, mask in zip(("before", "after"), masks, strict=True):
        row[f"erroneous_pixels_{when}"] = int(np.count_nonzero(true != mask))
        row[f"iou_{when}"] = round(iou(true, mask), 6)
        row[f"boundary_f_{when}"] = round(boundary_f(true, mask, boundary_radius(size)), 6)
    return row
