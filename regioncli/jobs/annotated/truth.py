"""Finding each annotation's true object, and scoring against it."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from regioncli.files.annotations import documents, id_maps, patches
from regioncli.files.annotations.finding import is_annotation_file
from regioncli.files.annotations.model import Size
from regioncli.files.annotations.objects import Object, read_objects
from regioncli.files.images import Picture
from regioncli.files.masks import read_mask
from regioncli.jobs.items import Item
from regioncli.metrics import boundary_f, boundary_radius, iou
from regioncli.reports.tables import Row
from regioncli.results import Patch
from regioncli.settings.batch import MaskOptions


def true_patches(
    item: Item, image: Picture, objects: Sequence[Object], format: str, options: MaskOptions
) -> list[Patch | None]:
    """The truth of each object, None if the image has none.

    It is the COCO annotation of the same id, else the true object that overlaps best. In a binary mask the objects
    are the pieces, of which one annotation may take several.
    """
    page, path = item.detail.truth, item.inputs[2]
    if path and is_annotation_file(Path(path)):
        page = documents.read_document(Path(path), {}).pages[0]
    if page:
        truths = [each for each in read_objects(page, image.pixels.shape[:2]) if each.has_area and not each.tag.void]
        return [_closest(each, truths, by_id=page.format == format == "coco") for each in objects]
    if not path:
        return [None] * len(objects)
    mask = read_mask(path, image, options.for_truth)
    if mask.kind == "ids":
        truths = id_maps.objects_of(mask.ids, ignore=mask.void)
        return [_closest(each, truths) for each in objects]
    if len(objects) == 1:
        return [patches.cropped(mask.ids != 0)]
    pieces = id_maps.objects_of(cv2.connectedComponents((mask.ids != 0).view(np.uint8))[1])
    return [
        patches.union([_closest(each, pieces), *(piece.patch for piece in pieces if _lies_in(piece.patch, each.patch))])
        for each in objects
    ]


def _closest(rough: Object, truths: Sequence[Object], by_id: bool = False) -> Patch:
    near = [truth for truth in truths if _shared(truth.patch, rough.patch)]
    same = [truth for truth in near if by_id and truth.tag.id == rough.tag.id]
    shapes = (truth.patch for truth in same or near)
    return max(shapes, key=lambda patch: patches.iou(patch, rough.patch), default=patches.NOTHING)


def _shared(first: Patch, second: Patch) -> int:
    return int(np.count_nonzero(first.values & patches.seen_through(second, first.top, first.left, first.values.shape)))


def _lies_in(piece: Patch, rough: Patch) -> bool:
    return 2 * _shared(piece, rough) > int(np.count_nonzero(piece.values))


def score_object(before: Patch, after: Patch, truth: Patch | None, size: Size) -> Row:
    if truth is None:
        return {}
    true_mask, *masks = (np.pad(patch.values, 1) for patch in patches.aligned([truth, before, after]))
    row: Row = {}
    for when, mask in zip(("before", "after"), masks, strict=True):
        row[f"erroneous_pixels_{when}"] = int(np.count_nonzero(true_mask != mask))
        row[f"iou_{when}"] = round(iou(true_mask, mask), 6)
        row[f"boundary_f_{when}"] = round(boundary_f(true_mask, mask, boundary_radius(size)), 6)
    return row
