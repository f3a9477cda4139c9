"""Boolean patches: each costs the area of its box, not of its image."""

from collections.abc import Sequence

import cv2
import numpy as np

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


def aligned(patches: Sequence[Patch]) -> list[Patch]:
    """The patches, each grown to the box that holds them all."""
    windows = [patch.window for patch in patches if patch.values.size] or [NOTHING.window]
    top, left = (min(window[axis].start for window in windows) for axis in (0, 1))
    bottom, right = (max(window[axis].stop for window in windows) for axis in (0, 1))
    return [Patch(top, left, seen_through(patch, top, left, (bottom - top, right - left))) for patch in patches]


def union(patches: Sequence[Patch]) -> Patch:
    if len(patches) <= 1:
        return patches[0] if patches else NOTHING
    grown = aligned(patches)
    return cropped(np.any([patch.values for patch in grown], axis=0), grown[0].top, grown[0].left)


def pixels_apart(first: Patch, second: Patch) -> int:
    first, second = aligned([first, second])
    return int(np.count_nonzero(first.values != second.values))


def iou(first: Patch, second: Patch) -> float:
    first, second = aligned([first, second])
    either = np.count_nonzero(first.values | second.values)
    return float(np.count_nonzero(first.values & second.values) / either) if either else 1.0


def shared_out(whole: Patch, owners: Sequence[Patch]) -> list[Patch]:
    """Give each pixel of `whole` to the owners nearest to it."""
    if len(owners) == 1:
        return [whole]
    whole, *grown = aligned([whole, *owners])
    distances = np.array([cv2.distanceTransform((~owner.values).view(np.uint8), cv2.DIST_L2, 3) for owner in grown])
    return [cropped(whole.values & nearest, whole.top, whole.left) for nearest in distances == distances.min(axis=0)]


def count_pieces(patch: Patch) -> int:
    return int(cv2.connectedComponents(patch.values.view(np.uint8))[0]) - 1
