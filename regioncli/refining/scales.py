"""The automatic bandwidth: group a mask's pieces, and choose for each group the scale on which it is refined."""

from collections.abc import Iterator

import cv2
import numpy as np

from regioncli.geometry import View, any_in_cells, bounds, outline_length, shape_of, widen
from regioncli.results import Patch

OBJECT_SIZE = 110
"""The square root of an object's area, in pixels, on the working scale."""
MULTIPLE = 16
"""The networks halve a view four times."""
_MOST_ZOOM = 2.0
_PIXEL_BUDGET = 200_000
_LEAST_THICKNESS = 7


def margin_around(inside: np.ndarray) -> int:
    """How far from a boolean mask its true outline is looked for."""
    return round(0.26 * np.sqrt(np.count_nonzero(inside))) + 6


def working_view(inside: np.ndarray, object_size: float = OBJECT_SIZE, reach: float = 1) -> View:
    """The view in which to refine a boolean mask. Thin or scattered regions get a finer scale than their area asks."""
    box = bounds(inside)
    area = np.count_nonzero(inside[box])
    window = widen(box, round(reach * margin_around(inside[box])), inside.shape)
    thickness = 2 * area / max(outline_length(inside[widen(box, 1, inside.shape)]), 1)
    size = np.sqrt(np.sqrt(area) * min(np.sqrt(area), 5 * thickness))
    affordable = np.sqrt(_PIXEL_BUDGET / np.prod(shape_of(window)))
    needed = min(_LEAST_THICKNESS / thickness, 1.5)
    return View.scaled(window, min(max(min(object_size / size, affordable), needed), _MOST_ZOOM), MULTIPLE)


def groups(rough: Patch) -> Iterator[Patch]:
    """Split uint8 probabilities, not all below a half, into groups of pieces that lie near each other."""
    inside = rough.values > 127
    cell = max(margin_around(inside) // 3, 1)
    reach = cv2.dilate(any_in_cells(inside, cell).view(np.uint8), np.ones((9, 9), np.uint8))
    count, owners, boxes, _ = cv2.connectedComponentsWithStats(reach)
    if count == 2:
        yield rough
        return
    for owner, (left, top, width, height, _) in enumerate(boxes.tolist()[1:], 1):
        cells = owners[top : top + height, left : left + width] == owner
        values = rough.values[top * cell : (top + height) * cell, left * cell : (left + width) * cell]
        owned = cells.repeat(cell, axis=0).repeat(cell, axis=1)[: values.shape[0], : values.shape[1]]
        yield Patch(rough.top + top * cell, rough.left + left * cell, values * owned)
