"""Scores of a mask against the truth. Masks are (height, width) arrays of one shape."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from regioncli.geometry import bounds, bounds_of_ids, widen

BOUNDARY_TOLERANCE = 0.008  # of the image's diagonal, as in the DAVIS benchmark
BOUNDARY_BAND = 0.02  # of the image's diagonal, as in Cheng et al., "Boundary IoU", CVPR 2021

Confusion = Mapping[tuple[int, int], int]
"""The number of pixels for each pair of a true and a found id that occurs: a sparse confusion matrix."""


@dataclass(frozen=True)
class Scores:
    """Means over the ids that either side has. Only `class_iou` counts the background as a class too."""

    erroneous_pixels: int
    iou: float
    boundary_f: float
    class_iou: float
    boundary_iou: float


def iou(truth: np.ndarray, result: np.ndarray) -> float:
    """Intersection over union of two boolean masks, the J of DAVIS; 1 when both are empty."""
    union = np.count_nonzero(truth | result)
    return float(np.count_nonzero(truth & result) / union) if union else 1.0


def boundary_f(truth: np.ndarray, result: np.ndarray, radius: int | None = None) -> float:
    """The F of DAVIS: the F-measure of outline pixels that have a counterpart within `radius` pixels."""
    radius = radius or boundary_radius(truth.shape)
    window = widen(bounds(truth | result), 1, truth.shape)
    true_outline, found_outline = (np.flatnonzero(outline(mask[window])) for mask in (truth, result))
    if not true_outline.size or not found_outline.size:
        return float(true_outline.size == found_outline.size)
    width = truth[window].shape[1]
    recall = _share_near(true_outline, found_outline, width, radius)
    precision = _share_near(found_outline, true_outline, width, radius)
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def boundary_radius(shape: tuple[int, ...]) -> int:
    return math.ceil(BOUNDARY_TOLERANCE * math.hypot(*shape))


def outline(mask: np.ndarray) -> np.ndarray:
    """The pixels that differ from their right, lower or lower-right neighbour."""
    edge = np.zeros(mask.shape, bool)
    edge[:, :-1] = mask[:, :-1] != mask[:, 1:]
    edge[:-1] |= mask[:-1] != mask[1:]
    edge[:-1, :-1] |= mask[:-1, :-1] != mask[1:, 1:]
    return edge


def boundary_iou(truth: np.ndarray, result: np.ndarray, width: int | None = None) -> float:
    """The IoU of the bands, `width` pixels wide, inside the outlines of two boolean masks. The border is an outline."""
    width = width or boundary_width(truth.shape)
    window = bounds(truth | result)
    return iou(_inner_band(truth[window], width), _inner_band(result[window], width))


def boundary_width(shape: tuple[int, ...]) -> int:
    return max(1, round(BOUNDARY_BAND * math.hypot(*shape)))


def confusion(truth: np.ndarray, result: np.ndarray, void: np.ndarray | None = None) -> Counter[tuple[int, int]]:
    """Count the pixels of two maps of ids outside `void`. Counts of planes or images add up, by `Counter.update`."""
    truth, result = (ids.ravel() if void is None else ids[~void] for ids in (truth, result))
    if not truth.size:
        return Counter()
    starts = np.flatnonzero(np.append(True, (truth[1:] != truth[:-1]) | (result[1:] != result[:-1])))
    (true_ids, rows), (found_ids, columns) = (np.unique(ids[starts], return_inverse=True) for ids in (truth, result))
    cells, cell_of_run = np.unique(rows * len(found_ids) + columns, return_inverse=True)
    pixels = np.bincount(cell_of_run, np.diff(starts, append=truth.size))
    rows, columns = np.divmod(cells, len(found_ids))
    entries = np.stack([true_ids[rows], found_ids[columns], pixels], axis=1, dtype=np.int64, casting="unsafe")
    return Counter({(true, found): count for true, found, count in entries.tolist()})


def overlaps_by_class(counts: Confusion) -> dict[int, tuple[int, int]]:
    """The pixels of intersection and of union for each id that either side has, 0 too."""
    unions: Counter[int] = Counter()
    for pair, pixels in counts.items():
        unions.update(dict.fromkeys(pair, pixels))
    return {number: (counts.get((number, number), 0), unions[number]) for number in sorted(unions)}


def iou_by_class(counts: Confusion) -> dict[int, float]:
    """On a data set's summed counts, their mean is its mIoU."""
    return {number: shared / either for number, (shared, either) in overlaps_by_class(counts).items()}


def score(truth: np.ndarray, result: np.ndarray, void: np.ndarray | None = None) -> Scores:
    """Compare two boolean masks, or two maps of ids in which 0 is background. `void` pixels do not count."""
    counts = confusion(truth, result, void)
    classes = iou_by_class(counts)
    objects = {number: overlap for number, overlap in classes.items() if number}
    if void is not None:
        truth, result = truth * ~void, result * ~void
    radius, width = boundary_radius(truth.shape), boundary_width(truth.shape)
    true_boxes, found_boxes = bounds_of_ids(truth), bounds_of_ids(result)
    outlines, bands = dict.fromkeys(objects, 0.0), dict.fromkeys(objects, 0.0)
    for number in true_boxes.keys() & found_boxes.keys():
        sides = zip(true_boxes[number], found_boxes[number], strict=True)
        rows, columns = (slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in sides)
        window = widen((rows, columns), 1, truth.shape)
        pair = truth[window] == number, result[window] == number
        outlines[number], bands[number] = boundary_f(*pair, radius), boundary_iou(*pair, width)
    means = (float(np.mean([*by_id.values()] or [1])) for by_id in (objects, outlines, classes, bands))
    return Scores(sum(pixels for (true, found), pixels in counts.items() if true != found), *means)


def _inner_band(mask: np.ndarray, width: int) -> np.ndarray:
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    return mask & (depth <= width)


def _share_near(these: np.ndarray, those: np.ndarray, width: int, radius: int) -> float:
    """The share of `these` pixels within `radius` of one of `those`, both given as sorted flat positions.

    Each row of the disc is one binary search, so the cost follows the outline's length and not the image's area.
    """
    pitch = width + radius  # wide enough that no row of the disc wraps onto the next row of pixels
    far, those = (flat // width * pitch + flat % width for flat in (these, those))
    for rise in sorted(range(-radius, radius + 1), key=abs):
        reach, centre = math.isqrt(radius**2 - rise**2), far + rise * pitch
        far = far[those.searchsorted(centre - reach) == those.searchsorted(centre + reach, "right")]
    return 1 - far.size / these.size
