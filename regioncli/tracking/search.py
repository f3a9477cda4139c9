"""Where in a whole frame a lost object may be."""

import cv2
import numpy as np

from regioncli.geometry import View
from regioncli.tracking.guesses import Estimate
from regioncli.tracking.motion import Motion, to_frame

_BLOB_LEVEL = 0.45
"""Of a place's score: where its blob ends."""
_STILL = 0.35
"""Of its contrast with the surroundings: how little a place has changed if nothing came to it."""


def likeliest_place(log_radii: np.ndarray, whole: View, size: float, was_xy: np.ndarray, reach: float) -> Estimate:
    """The blob that looks most like an object of `size`. One within `reach` of `was_xy` is preferred.

    `log_radii` are those of `Memory.log_radii` for the view `whole`.
    """
    inside, outside = log_radii.min(axis=0)
    grid = View(whole.window, inside.shape)
    likely = 0.5 + 0.5 * np.tanh(3 * (outside - inside))
    score = cv2.GaussianBlur(likely * np.exp(-inside), (0, 0), max(0.2 * size * grid.zoom, 0.5))
    was = np.linalg.solve(to_frame(grid), (*was_xy, 1))
    rows, columns = np.ogrid[: score.shape[0], : score.shape[1]]
    score *= 1 + np.exp(-0.5 * np.square(np.hypot(columns - was[0], rows - was[1]) / (reach * grid.zoom)))
    _, best, _, (column, row) = cv2.minMaxLoc(score)
    pieces = cv2.connectedComponents((score > _BLOB_LEVEL * best).view(np.uint8))[1]
    return Estimate(grid, likely * (pieces == pieces[row, column]))


def was_there(found: Estimate, motion: Motion) -> bool:
    """Whether the frame before showed the same in that place. A thing that has just come there changes its pixels."""
    view, inside = found.view, found.probability > 0.5
    matrix = to_frame(view)
    now = motion.current.near(view.zoom).along(matrix, view.shape)
    before = motion.previous.near(view.zoom).along(motion.camera @ matrix, view.shape)
    own, around = (np.array(cv2.mean(now, side.view(np.uint8))) for side in (inside, ~inside))
    return bool(np.abs(own - cv2.mean(before, inside.view(np.uint8))).sum() < _STILL * np.abs(own - around).sum())
