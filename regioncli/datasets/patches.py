"""Boolean patches: each costs the area of its box, not of its image."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from regioncli.geometry import Window, bounds_of_ids, filled_from_nearest, shape_of, within
from regioncli.results import Patch

NOTHING = Patch(0, 0, np.zeros((0, 0), bool))


def cropped(values: np.ndarray, top: int = 0, left: int = 0) -> Patch:
    """The smallest patch that holds the true values; `NOTHING` if there are none."""
    rows, columns = np.flatnonzero(values.any(axis=1)), np.flatnonzero(values.any(axis=0))
    if not rows.size:
        return NOTHING
    inside = values[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return Patch(top + int(rows[0]), left + int(columns[0]), np.array(inside, bool, order="C"))


def seen_through(patch: Patch, top: int, left: int, shape: tuple[int, ...]) -> np.ndarray:
    """The patch's values within another rectangle."""
    values = np.zeros(shape[:2], patch.values.dtype)
    down, right = patch.top - top, patch.left - left
    target = values[max(down, 0) :, max(right, 0) :]
    source = patch.values[max(-down, 0) :, max(-right, 0) :][: target.shape[0], : target.shape[1]]
    target[: source.shape[0], : source.shape[1]] = source
    return values


def clipped(patch: Patch, size: tuple[int, int]) -> Patch:
    """The part of a patch that lies in the image."""
    top, left = max(patch.top, 0), max(patch.left, 0)
    values = patch.values[top - patch.top :, left - patch.left :]
    return cropped(values[: max(size[0] - top, 0), : max(size[1] - left, 0)], top, left)


def _common_window(patches: Sequence[Patch]) -> Window:
    windows = [patch.window for patch in patches if patch.values.size] or [NOTHING.window]
    rows, columns = (
        slice(min(side.start for side in sides), max(side.stop for side in sides))
        for sides in zip(*windows, strict=True)
    )
    return rows, columns


def aligned(patches: Sequence[Patch]) -> list[Patch]:
    """The patches, each grown to the box that holds them all."""
    window = _common_window(patches)
    corner = window[0].start, window[1].start
    return [Patch(*corner, seen_through(patch, *corner, shape_of(window))) for patch in patches]


def _numbered(patches: Sequence[Patch], window: Window) -> np.ndarray:
    """A map of a window that holds the patches, where patch i has the id i + 1 and covers those before it."""
    ids = np.zeros(shape_of(window), np.min_scalar_type(len(patches)))
    for number, patch in enumerate(patches, 1):
        if patch.values.size:
            ids[within(patch.window, window)][patch.values] = number
    return ids


def union(patches: Sequence[Patch]) -> Patch:
    if len(patches) <= 1:
        return patches[0] if patches else NOTHING
    window = _common_window(patches)
    return cropped(_numbered(patches, window), window[0].start, window[1].start)


def pixels_apart(first: Patch, second: Patch) -> int:
    if first is second:
        return 0
    first, second = aligned([first, second])
    return int(np.count_nonzero(first.values != second.values))


def iou(first: Patch, second: Patch) -> float:
    first, second = aligned([first, second])
    either = np.count_nonzero(first.values | second.values)
    return float(np.count_nonzero(first.values & second.values) / either) if either else 1.0


def shared_out(whole: Patch, owners: Sequence[Patch]) -> list[Patch]:
    """Give each pixel of `whole` to the owners that held it, else to the nearest."""
    if len(owners) == 1:
        return [whole]
    window = _common_window([whole, *owners])
    top, left = window[0].start, window[1].start
    ids = _numbered(owners, window)
    ids = filled_from_nearest(ids, ids == 0) * seen_through(whole, top, left, ids.shape)
    shares = [
        replace(owner, values=owner.values & seen_through(whole, owner.top, owner.left, owner.values.shape))
        for owner in owners
    ]
    closest = {
        number: Patch(top + rows.start, left + columns.start, ids[rows, columns] == number)
        for number, (rows, columns) in bounds_of_ids(ids).items()
    }
    return [union([share, closest.get(number, NOTHING)]) for number, share in enumerate(shares, 1)]


def count_pieces(patch: Patch) -> int:
    return int(cv2.connectedComponents(patch.values.view(np.uint8))[0]) - 1


def nearest(old: int, new: int) -> np.ndarray:
    """For each of `new` pixels along a side, the nearest of `old`."""
    return (2 * np.arange(new) + 1) * old // (2 * new)


def resampled(patch: Patch, old: tuple[int, int], new: tuple[int, int]) -> Patch:
    """A patch of an image of the size `old`, by nearest neighbour on one of the size `new`."""
    if old == new:
        return patch
    rows, columns = (nearest(*sides) for sides in zip(old, new, strict=True))
    (top, bottom), (left, right) = (
        places.searchsorted([side.start, side.stop]).tolist()
        for places, side in zip((rows, columns), patch.window, strict=True)
    )
    values = patch.values.take(rows[top:bottom] - patch.top, 0).take(columns[left:right] - patch.left, 1)
    return cropped(values, top, left)
