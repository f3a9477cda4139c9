"""Where an object may have gone, and what the motion says about each pixel."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from regioncli.density.local import LocalDensity
from regioncli.geometry import View, Window, bounds, resize, resize_planes, shape_of, widen
from regioncli.tracking.motion import Motion, Placed, to_frame, translation

_TEMPLATE_SIZE = 20
_SEARCH_REACH = 24
_RIM = 6


@dataclass(frozen=True)
class Estimate:
    """The object's float32 probability in a view of one frame."""

    view: View
    probability: np.ndarray

    @cached_property
    def placed(self) -> Placed:
        """Zero beyond the view, but for a rim that lets an object come in over the frame's edge."""
        rimmed = cv2.copyMakeBorder(self.probability, *[_RIM] * 4, cv2.BORDER_REPLICATE)
        from_frame = translation(np.full(2, _RIM)) @ np.linalg.inv(to_frame(self.view))
        return Placed(rimmed, from_frame, cv2.BORDER_CONSTANT)

    @cached_property
    def size(self) -> float:
        """The square root of the area, in the frame's pixels."""
        return float(np.sqrt(np.count_nonzero(self.probability > 0.5))) / self.view.zoom

    @cached_property
    def centre_xy(self) -> np.ndarray:
        return (to_frame(self.view) @ (*centre_of(self.probability), 1))[:2]

    @cached_property
    def corners_xy(self) -> np.ndarray:
        """The top left and bottom right of the object in the frame."""
        rows, columns = bounds(self.probability >= min(0.5, self.probability.max()))
        corners = np.array([[columns.start, columns.stop], [rows.start, rows.stop], [1.5, 1.5]]) - 0.5
        return (to_frame(self.view) @ corners)[:2].T


def centre_of(probability: np.ndarray) -> np.ndarray:
    moments = cv2.moments(probability * probability + np.float32(1e-6))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


def window_around(corners_xy: np.ndarray, margin: float, shape: tuple[int, ...]) -> Window:
    """The window that holds the points and a margin, pushed into the frame if they lie outside it."""
    low, high = (
        np.clip(np.rint(end(corners_xy, axis=0))[::-1], 0, shape[:2]).astype(int).tolist() for end in (np.min, np.max)
    )
    return widen((slice(low[0], high[0]), slice(low[1], high[1])), max(round(margin), 2), shape)


def drift_of_scenery(motion: Motion, place_xy: np.ndarray) -> np.ndarray:
    """How far the camera alone has moved what was at a place."""
    moved = np.linalg.solve(motion.camera, (*place_xy, 1))
    return moved[:2] / moved[2] - place_xy


def best_shift(last: Estimate, motion: Motion, size: float, expected_xy: np.ndarray) -> np.ndarray:
    """The translation, near the expected one, that matches the object's pixels best.

    Dense flow smooths small fast objects away; this finds them.
    """
    zoom = min(_TEMPLATE_SIZE / size, 1.0)
    window = window_around(last.corners_xy, 1, motion.current.rgb.shape)
    zoom = min(zoom, 4 * _TEMPLATE_SIZE / max(shape_of(window)))
    view = View.scaled(window, zoom, 1)
    matrix, reach = to_frame(view), _SEARCH_REACH
    weights = last.placed.along(matrix, view.shape) + np.float32(1e-3)
    weights = cv2.merge([weights / weights.sum()] * 3)
    template = motion.previous.near(zoom).along(matrix, view.shape).astype(np.float32)
    outward = translation(expected_xy) @ matrix @ translation(np.array([-reach, -reach]))
    area = motion.current.near(zoom).along(outward, (view.shape[0] + 2 * reach, view.shape[1] + 2 * reach))
    area = area.astype(np.float32)
    cost = cv2.matchTemplate(area * area, weights, cv2.TM_CCORR)
    cost -= 2 * cv2.matchTemplate(area, weights * template, cv2.TM_CCORR)
    cost += float((weights * template * template).sum()) + 30
    offsets = np.square(np.arange(-reach, reach + 1, dtype=np.float32) / reach)
    cost *= 1 + offsets + offsets[:, None]
    column, row = cv2.minMaxLoc(cost)[2]
    steps = [column - reach + _vertex(cost[row], column), row - reach + _vertex(cost[:, column], row)]
    return expected_xy + matrix[:2, :2] @ steps


def _vertex(costs: np.ndarray, least: int) -> float:
    """Where between its neighbours the least cost lies, by a parabola."""
    if not 0 < least < len(costs) - 1:
        return 0.0
    before, at, after = costs[least - 1 : least + 2].tolist()
    return 0.5 * (before - after) / max(before - 2 * at + after, 1e-6)


def carried_corners(last: Estimate, motion: Motion, around_xy: np.ndarray, size: float) -> np.ndarray:
    """The corners of the object as the flow carries it, looked for about the given corners."""
    window = window_around(around_xy, size, motion.current.rgb.shape)
    view = View.scaled(window, min(24 / size, 160 / max(shape_of(window))), 1)
    found = carried(last, motion, view)
    return found.corners_xy if found.size else around_xy


def carried(last: Estimate, motion: Motion, view: View) -> Estimate:
    """The last probability, carried along the flow."""
    return Estimate(view, last.placed.at(np.add(*motion.steps_back(view))))


def motion_evidence(last: Estimate, motion: Motion, by_flow: Estimate, shift_xy: np.ndarray) -> list:
    """The `MOTION_CHANNELS` for the view of `by_flow`, which is `last` as the flow carries it.

    They are what the two other motions (the scenery's, the object's shift) would carry, how well each of the three
    explains a pixel, and the flow as a feature: its local densities, its edges, and its distance from the other two.
    """
    view = by_flow.view
    matrix, mask = to_frame(view), last.placed
    rigid = motion.camera, translation(-shift_xy)
    others = [4 * mask.along(step @ matrix, view.shape) - 2 for step in rigid]

    half = View(view.window, (view.shape[0] // 2, view.shape[1] // 2))
    matrix, (places, flow) = to_frame(half), motion.steps_back(half)
    before, now = motion.previous.near(half.zoom), motion.current.near(half.zoom).along(matrix, half.shape)
    matches = [before.at(places + flow), *(before.along(step @ matrix, half.shape) for step in rigid)]
    errors = [cv2.cvtColor(cv2.absdiff(now, match), cv2.COLOR_RGB2GRAY).astype(np.float32) for match in matches]
    own = (places + flow - cv2.perspectiveTransform(places, motion.camera)).transpose(2, 0, 1) * np.float32(view.zoom)
    inside = resize(by_flow.probability, half.shape)
    from_object = own - (own * inside).sum(axis=(1, 2), keepdims=True) / (inside.sum() + 1e-3)
    edges = sum(np.abs(cv2.Sobel(plane, -1, *order)) for plane in own for order in ((1, 0), (0, 1)))
    ratios = LocalDensity(own, np.ones(half.shape, bool), centres=10, finest=0.25).log_ratios(
        np.square(inside), np.square(1 - inside), (6.0, np.inf)
    )
    sizes = np.stack([*errors, 4 * np.hypot(*own), 4 * np.hypot(*from_object), 2 * edges])
    planes = resize_planes(np.concatenate([np.log(sizes + 1) - 1.5, 0.6 * ratios]), view.shape)
    return [*others, planes, 4 * motion.unexplained]
