"""What one image adds to its data set's mIoU and panoptic quality, as a value that JSON can hold.

A tally has for its `classes` the pixels of intersection and union, and may have the `detections` of its instances. A
class goes by its name or, lacking one, by its number; `names` translates the numbers that this image's truth names.
"""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

from regioncli.datasets.regions import Object, Regions, paint
from regioncli.matching import match_ids, match_patches
from regioncli.metrics import Confusion, confusion, overlaps_by_class

Tally = dict[str, Any]

_BACKGROUND, _ANY_CLASS = "background", "object"


def tally_classes(counts: Confusion) -> Tally:
    return {"classes": {str(number): overlap for number, overlap in overlaps_by_class(counts).items()}}


def tally_instances(counts: Confusion) -> Tally:
    """The instances of a label map have no class but foreground."""
    merged = dict.fromkeys([(0, 0), (0, 1), (1, 0), (1, 1)], 0)
    for (true, found), pixels in counts.items():
        merged[bool(true), bool(found)] += pixels
    counted = {pair: pixels for pair, pixels in merged.items() if pixels}
    return tally_classes(counted) | {"detections": astuple(match_ids(counts).detections)}


def tally_objects(truth: Regions, result: Regions, void: np.ndarray | None) -> Tally:
    """Objects match within their class, unless a side has none. One that lies mostly in the void is no mistake."""
    sides = [[each.objects[at] for at in each.painted()] for each in (truth, result)]
    if void is not None:
        sides[1] = [item for item in sides[1] if 2 * void[item.patch.window][item.patch.values].sum() <= item.area]
    names = {str(item.tag.number): item.tag.label for item in sides[0] if _is_named(item)}
    classless = any(side and all(item.tag.label == _ANY_CLASS for item in side) for side in sides)
    labels = [[_ANY_CLASS if classless else _class_of(item, names) for item in side] for side in sides]
    classes = [_BACKGROUND, *sorted({*labels[0], *labels[1]})]
    numbers = {label: number for number, label in enumerate(classes)}
    true, found = (
        paint(side, np.array([numbers[label] for label in own], np.min_scalar_type(len(classes))), truth.size)
        for side, own in zip(sides, labels, strict=True)
    )
    overlaps = overlaps_by_class(confusion(true, found, void))
    matching = match_patches([item.patch for item in sides[0]], [item.patch for item in sides[1]], *labels)
    return {
        "classes": {classes[number]: overlap for number, overlap in overlaps.items()},
        "detections": astuple(matching.detections),
        "names": names,
    }


def class_map(regions: Regions, ids: np.ndarray) -> np.ndarray:
    """The `as_mask` ids of objects as a label map's classes, which count from 1. A label map stays as it is."""
    objects: Sequence[Object] = [regions.objects[at] for at in regions.painted()]
    by_id = is_labelled_by_id(regions)
    values = [int(item.tag.label) if by_id else item.tag.number + 1 for item in objects]
    return ids if regions.mask is not None else np.array([0, *values])[ids]


def is_labelled_by_id(regions: Regions) -> bool:
    """As the polygons made from a label map are. Other names, and bare class numbers, tell nothing of a map's ids."""
    objects = (regions.objects[at] for at in regions.painted())
    return all(_is_named(item) and item.tag.label.isdecimal() and int(item.tag.label) for item in objects)


def _is_named(item: Object) -> bool:
    return item.tag.label not in ("", str(item.tag.number))


def _class_of(item: Object, names: dict[str, str]) -> str:
    return item.tag.label if _is_named(item) else names.get(str(item.tag.number), str(item.tag.number))
