"""Scores of a mask against the truth. Masks are (height, width) arrays of one shape."""

import math
from dataclasses import dataclass

import numpy as np

from regioncli.geometry import bounds, bounds_of_ids, widen

BOUNDARY_TOLERANCE = 0.008  # of the image's diagonal, as in the DAVIS benchmark


@dataclass(frozen=True)
class Scores:
    """`iou` and `boundary_f` are means over the truth's objects; `class_iou` counts the background as a class too."""

    erroneous_pixels: int
    iou: float
    boundary_f: float
    class_iou: float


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


def score(truth: np.ndarray, result: np.ndarray, void: np.ndarray | None = None) -> Scores:
    """Compare two boolean masks, or two maps of ids in which 0 is background. `void` pixels do not count."""
    if void is not None:
        truth, result = truth * ~void, result * ~void
    radius, true_boxes, found_boxes = boundary_radius(truth.shape), bounds_of_ids(truth), bounds_of_ids(result)
    overlaps, outlines = [], []
    for number, box in true_boxes.items():
        sides = zip(box, found_boxes.get(number, box), strict=True)
        rows, columns = (slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in sides)
        window = widen((rows, columns), 1, truth.shape)
        pair = truth[window] == number, result[window] == number
        overlaps.append(iou(*pair))
        outlines.append(boundary_f(*pair, radius))
    backgrounds = [ids == 0 if void is None else (ids == 0) & ~void for ids in (truth, result)]
    classes = [*overlaps, iou(*backgrounds)] if backgrounds[0].any() else overlaps
    nothing = [float(not found_boxes)]
    means = (float(np.mean(values or nothing)) for values in (overlaps, outlines, classes))
    return Scores(int(np.count_nonzero(truth != result)), *means)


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
