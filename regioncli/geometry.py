"""Windows into an image, at the scale on which a method works."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from regioncli.results import Patch

Shape = tuple[int, int]
Window = tuple[slice, slice]


def resize(array: np.ndarray, shape: Shape) -> np.ndarray:
    """Scale to (height, width): by area when shrinking, linearly when growing."""
    height, width = shape
    if array.ndim == 3 and array.shape[2] > 4:  # more than OpenCV takes at once
        return np.dstack(list(resize_planes(np.moveaxis(array, 2, 0), shape)))
    # Halving is several times quicker than one large reduction by area, and as smooth.
    while array.shape[0] >= 2 * height and array.shape[1] >= 2 * width:
        array = cv2.resize(array, (array.shape[1] // 2, array.shape[0] // 2))
    if array.shape[:2] == shape:
        return array
    shrinking = array.shape[0] > height and array.shape[1] > width
    return cv2.resize(array, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def resize_planes(planes: np.ndarray, shape: Shape) -> np.ndarray:
    """Scale each plane of (planes, height, width)."""
    return np.stack([resize(plane, shape) for plane in planes])


def shape_of(window: Window) -> Shape:
    return window[0].stop - window[0].start, window[1].stop - window[1].start


def bounds(mask: np.ndarray) -> Window:
    """The smallest window that holds a boolean mask; of no area for an empty one."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def trimmed(patch: Patch) -> Patch:
    """A patch of uint8 probabilities, cut to the bounds of those above a half."""
    rows, columns = bounds(patch.values > 127)
    return Patch(patch.top + rows.start, patch.left + columns.start, patch.values[rows, columns])


def bounds_of_ids(ids: np.ndarray) -> dict[int, Window]:
    """The bounds of each id but 0, in order of id, from the ends of its runs."""
    ends = np.ones(ids.shape, bool)
    ends[:, 1:-1] = (ids[:, 1:-1] != ids[:, 2:]) | (ids[:, 1:-1] != ids[:, :-2])
    points = np.stack(np.divmod(np.flatnonzero(ends & (ids != 0)), ids.shape[1]), axis=1)
    if not points.size:
        return {}
    numbers = ids[points[:, 0], points[:, 1]]
    order = np.argsort(numbers, kind="stable")
    points, numbers = points[order], numbers[order]
    starts = np.flatnonzero(np.r_[True, numbers[1:] != numbers[:-1]])
    boxes = np.hstack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts) + 1]).tolist()
    windows = [(slice(top, bottom), slice(left, right)) for top, left, bottom, right in boxes]
    return dict(zip(numbers[starts].tolist(), windows, strict=True))


def widen(window: Window, margin: int, shape: tuple[int, ...]) -> Window:
    """Add a margin on all sides, as far as an image of `shape` goes."""
    rows, columns = (
        slice(max(side.start - margin, 0), min(side.stop + margin, end))
        for side, end in zip(window, shape, strict=False)
    )
    return rows, columns


def within(inner: Window, outer: Window) -> Window:
    """`inner` counted from the corner of `outer`."""
    rows, columns = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))
    return rows, columns


def overlap(first: Window, second: Window) -> Window | None:
    rows, columns = (slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True))
    return (rows, columns) if rows.start < rows.stop and columns.start < columns.stop else None


def union(windows: Iterable[Window]) -> Window:
    rows, columns = (
        slice(min(side.start for side in sides), max(side.stop for side in sides))
        for sides in zip(*windows, strict=True)
    )
    return rows, columns


def painted(patches: Iterable[Patch], window: Window) -> np.ndarray:
    """What a window shows of uint8 patches: the highest value where they overlap, and 0 where there is none."""
    canvas = np.zeros(shape_of(window), np.uint8)
    for patch in patches:
        if shared := overlap(patch.window, window):
            part = canvas[within(shared, window)]
            np.maximum(part, patch.values[within(shared, patch.window)], out=part)
    return canvas


def outline_length(mask: np.ndarray) -> int:
    """The number of pixel sides between a boolean mask and its surroundings, the image's border apart."""
    return int(np.count_nonzero(mask[1:] != mask[:-1]) + np.count_nonzero(mask[:, 1:] != mask[:, :-1]))


def signed_distance(mask: np.ndarray) -> np.ndarray:
    """Pixels to the outline of a boolean mask, positive inside."""
    inside, outside = (cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 3) for side in (mask, ~mask))
    return inside - outside


def filled_from_nearest(ids: np.ndarray, void: np.ndarray) -> np.ndarray:
    """`ids`, with each pixel of the boolean `void` given the id of the nearest pixel outside it."""
    if void.all():
        return ids
    nearest = cv2.distanceTransformWithLabels(void.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
    return ids[~void][nearest - 1]


def any_in_cells(mask: np.ndarray, cell: int) -> np.ndarray:
    """For each square of `cell` pixels, whether a boolean mask touches it."""
    height, width = mask.shape
    whole = height // cell
    rows = np.zeros((-(-height // cell), width), bool)
    mask[: whole * cell].reshape(whole, cell, width).any(axis=1, out=rows[:whole])
    rows[whole:] = mask[whole * cell :].any(axis=0)
    return np.logical_or.reduceat(rows, np.arange(0, width, cell), axis=1)


def cover(active: np.ndarray, cell: int, longest: int, gap: int) -> list[Window]:
    """Disjoint windows on a grid of `cell` pixels that hold all of `active` and little else.

    A window has sides of at most `longest` pixels, and is cut wherever `gap` pixels or more can be left out.
    """
    cells = any_in_cells(active, cell)
    found, pending = [], [bounds(cells)] if cells.any() else []
    while pending:
        window = pending.pop()
        halves = _halves(cells, window, longest // cell, gap // cell)
        if halves:
            pending += halves
        else:
            rows, columns = (slice(side.start * cell, side.stop * cell) for side in window)
            found.append(widen((rows, columns), 0, active.shape))
    return found


def _halves(cells: np.ndarray, window: Window, longest: int, gap: int) -> list[Window]:
    """Both halves of a window, each tightened, if it is too long or cutting it pays."""
    height, width = shape_of(window)
    axis = int(width > height)
    side = window[axis]
    if side.stop - side.start <= gap:
        return []
    middle, halves = (side.start + side.stop) // 2, []
    for part in (slice(side.start, middle), slice(middle, side.stop)):
        half = (window[0], part) if axis else (part, window[1])
        rows, columns = (
            slice(a.start + b.start, a.stop + b.start) for a, b in zip(bounds(cells[half]), half, strict=True)
        )
        halves.append((rows, columns))
    cost = [(rows + gap) * (columns + gap) for rows, columns in map(shape_of, (window, *halves))]
    return halves if max(height, width) > longest or cost[1] + cost[2] < cost[0] else []


@dataclass(frozen=True)
class View:
    """A window of an image, and the shape that it is scaled to."""

    window: Window
    shape: Shape

    @classmethod
    def scaled(cls, window: Window, zoom: float, multiple: int) -> "View":
        """The window at about `zoom` times its size, with sides that `multiple` divides."""
        height, width = (max(2, round(side * zoom / multiple)) * multiple for side in shape_of(window))
        return cls(window, (height, width))

    @property
    def zoom(self) -> float:
        height, width = shape_of(self.window)
        return float(np.sqrt(self.shape[0] * self.shape[1] / (height * width)))

    def sample(self, array: np.ndarray) -> np.ndarray:
        return resize(array[self.window], self.shape)
