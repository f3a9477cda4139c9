"""Regions read as a ground truth: which pixels do not count, and which object is the truth of which."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from regioncli.datasets import patches
from regioncli.datasets.regions import Object, Regions
from regioncli.files.masks import VOID, Mask
from regioncli.mask_kinds import distinct
from regioncli.results import Patch

_UNDECIDED = np.float32(128) / np.float32(255)
CLASS_NUMBERS = 64  # ids below this are numbers, and not shades spread up to 255
_WIDEST_RIM = np.ones((13, 13), np.uint8)


def true_mask(truth: Regions) -> Mask:
    """As in VOC and Cityscapes, 255 is void beside small class numbers, and where it is only a rim."""
    mask = truth.as_mask()
    if mask.kind != "ids" or mask.void is not None or mask.values.dtype != np.uint8 or truth.mask is None:
        return mask
    *others, top = distinct(mask.values).tolist()
    if top != VOID or not any(others) or others == [0, 128]:
        return mask
    is_rim = len(others) < CLASS_NUMBERS and not cv2.erode((mask.values == VOID).view(np.uint8), _WIDEST_RIM).any()
    return replace(mask, void=VOID) if max(others) < CLASS_NUMBERS or is_rim else mask


def unknown_pixels(truth: Mask, one_object: bool = False) -> np.ndarray | None:
    """Where the truth does not say: its void id, a trimap's band, or the grey 128 between black and white."""
    if truth.soft:
        return truth.values == (0.5 if truth.kind == "trimap" else _UNDECIDED)
    if one_object and truth.kind == "ids" and distinct(truth.values).tolist() == [0, 128, 255]:
        return truth.values == 128
    return None if truth.void is None else truth.values == truth.void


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
