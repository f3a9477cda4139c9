"""What moved between two frames. It is the same for every object, and is worked out ahead of the tracking."""

import math
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from regioncli.geometry import Shape, View, resize, shape_of
from regioncli.tracking.light import Light, in_like_light, measure_light

LONGEST_SIDE = 32_766  # OpenCV warps nothing longer
FLOW_PIXELS = 100_000
_LEAST_FLOW_SIDE = 48  # DIS crashes the process on a side under 32
_CUT_ERROR = 11.0
_CUT_SHARE = 0.42


def to_frame(view: View) -> np.ndarray:
    """The 3 x 3 matrix from a view's pixel centres, as (x, y, 1), to the frame's."""
    down, across = (side / count for side, count in zip(shape_of(view.window), view.shape, strict=True))
    top, left = view.window[0].start, view.window[1].start
    return np.array([[across, 0, left + (across - 1) / 2], [0, down, top + (down - 1) / 2], [0, 0, 1]])


def places_in_frame(view: View) -> np.ndarray:
    """(height, width, 2): the frame's (x, y) of each pixel of a view."""
    return cv2.transform(_grid(view.shape), to_frame(view)[:2])


def whole_view(frame_shape: tuple[int, ...], shape: tuple[int, ...]) -> View:
    return View((slice(0, frame_shape[0]), slice(0, frame_shape[1])), (shape[0], shape[1]))


def translation(offset_xy: np.ndarray) -> np.ndarray:
    return np.array([[1, 0, offset_xy[0]], [0, 1, offset_xy[1]], [0, 0, 1]])


@dataclass(frozen=True)
class Placed:
    """An array, with the matrix from the frame's coordinates to its own."""

    values: np.ndarray
    from_frame: np.ndarray
    border: int = cv2.BORDER_REPLICATE
    light: Light = field(default_factory=Light)

    @classmethod
    def of(cls, values: np.ndarray, view: View) -> "Placed":
        return cls(values, np.linalg.inv(to_frame(view)))

    def along(self, matrix: np.ndarray, shape: Shape) -> np.ndarray:
        """The values where a 3 x 3 matrix sends each pixel of an array of `shape`."""
        flags, inward = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, self.from_frame @ matrix
        if inward[2, :2].any():
            warp = cv2.warpPerspective
        else:
            warp, inward = cv2.warpAffine, inward[:2] / inward[2, 2]
        return self.light.applied(warp(self.values, inward, shape[::-1], flags=flags, borderMode=self.border))

    def at(self, places_xy: np.ndarray) -> np.ndarray:
        inward = cv2.transform(places_xy, self.from_frame[:2])
        return self.light.applied(cv2.remap(self.values, inward, None, cv2.INTER_LINEAR, borderMode=self.border))


class Pyramid:
    """A frame of 8-bit RGB at its own size and at each half of the last. `near` shows it in another `light`."""

    def __init__(self, rgb: np.ndarray) -> None:
        self.levels, self.light = [rgb], Light()
        while min(self.levels[-1].shape[:2]) >= 64:
            height, width = self.levels[-1].shape[:2]
            self.levels.append(resize(self.levels[-1], (height // 2, width // 2)))

    @property
    def rgb(self) -> np.ndarray:
        return self.levels[0]

    def near(self, zoom: float) -> Placed:
        """The smallest level that still has about the detail of `zoom`."""
        level = self.levels[min(max(math.floor(0.3 - math.log2(zoom)), 0), len(self.levels) - 1)]
        return replace(Placed.of(level, whole_view(self.rgb.shape, level.shape)), light=self.light)


@dataclass(frozen=True)
class Motion:
    """`flow` gives for each place in the frame the (x, y) step back to where it was; `camera` does so for the scenery.

    `light` is how the scene's light changed, and `previous` has been changed likewise.
    `unexplained` is the share of the frame's contrast that the flow leaves unmatched; `cut` says that it is too much.
    """

    previous: Pyramid
    current: Pyramid
    flow: Placed
    camera: np.ndarray
    unexplained: float
    cut: bool
    light: Light

    def steps_back(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """The frame's coordinates of a view's pixels, and the flow there, each (height, width, 2)."""
        return places_in_frame(view), self.flow.along(to_frame(view), view.shape)


def measure_motion(
    previous_rgb: np.ndarray, rgb: np.ndarray, flow_pixels: int = FLOW_PIXELS, smooth: bool = False
) -> Motion:
    """`smooth` asks for a flow that can carry a mask by itself, through textures that change."""
    previous, current = Pyramid(previous_rgb), Pyramid(rgb)
    zoom = min(1.0, 1.05 * math.sqrt(flow_pixels / (rgb.shape[0] * rgb.shape[1])))
    zoom = 0.5 if 0.5 < zoom < 0.56 else zoom  # a level of the pyramid is near enough, and is there already
    view = whole_view(rgb.shape, tuple(max(round(side * zoom), _LEAST_FLOW_SIDE) for side in rgb.shape[:2]))
    small = [resize(frame.near(zoom).values, view.shape) for frame in (previous, current)]
    before, now = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in small)
    flow = (_smooth_flow if smooth else _dense_flow)(*in_like_light(now, before))
    sources = _grid(view.shape) + flow
    light = measure_light(small[0], small[1], sources)
    before = cv2.cvtColor(light.applied(small[0]), cv2.COLOR_RGB2GRAY) if light else before
    matched = cv2.remap(before, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    smooth_now, smooth_matched = (cv2.blur(grey, (5, 5)) for grey in (now, matched))
    error = cv2.mean(cv2.absdiff(smooth_now, smooth_matched))[0]
    unexplained = error / (float(cv2.meanStdDev(smooth_now)[1][0, 0]) + 2)
    matrix = to_frame(view)
    camera = matrix @ _dominant_motion(sources) @ np.linalg.inv(matrix)
    steps = Placed.of(cv2.transform(flow, matrix[:2, :2]), view)
    previous.light = light
    return Motion(previous, current, steps, camera, unexplained, error > _CUT_ERROR and unexplained > _CUT_SHARE, light)


def _grid(shape: Shape) -> np.ndarray:
    grid = np.empty((*shape, 2), np.float32)
    grid[..., 0], grid[..., 1] = np.arange(shape[1]), np.arange(shape[0])[:, None]
    return grid


def _dense_flow(grey: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    solver = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    solver.setFinestScale(0)
    # The fusion finds the edges itself: a denser or smoother flow takes three times as long and gains nothing.
    solver.setPatchStride(6)
    solver.setGradientDescentIterations(6)
    solver.setVariationalRefinementIterations(0)
    return solver.calc(grey, earlier, None)


def _smooth_flow(grey: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    return cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(grey, earlier, None)


def _dominant_motion(sources: np.ndarray) -> np.ndarray:
    """The homography that most of the flow follows, or no motion if that would fold the frame."""
    sparse = tuple(slice(side // 40, None, side // 20) for side in sources.shape[:2])
    places = _grid((sources.shape[0], sources.shape[1]))[sparse].reshape(-1, 2)
    found, _ = cv2.findHomography(places, sources[sparse].reshape(-1, 2), cv2.RANSAC, 1.0, maxIters=60)
    if found is None or np.abs(found[2, :2]) @ sources.shape[1::-1] > 0.3 or np.linalg.det(found) < 0.3:
        return np.eye(3)
    return found
