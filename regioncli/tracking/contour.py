"""The tracker of Boltz, Debreuve and Barlaud: register the reference, then let an active contour lower equation 8."""

from collections.abc import Callable
from functools import cache, partial

import cv2
import numpy as np

from regioncli.results import ObjectState, TrackedFrame
from regioncli.settings.track import ContourSettings, GeometrySettings, KnnSettings, ParzenSettings
from regioncli.tracking.energy import KnnEnergy, ParzenEnergy
from regioncli.tracking.joint_space import JointSpace, spread_pixels
from regioncli.tracking.spline import enclosed, outline_splines

_REFERENCE_SAMPLES = 2000
_TARGET_SAMPLES = 2000
_SEARCH_SAMPLES = 500
_KNOTS_A_SIDE = 14  # a side is the square root of the region's area
_STEPS_A_SIDE = 60
_STEPS_A_ROUND = 3
_ROUNDS_FROM_NEAR = 6
_ROUNDS_FROM_FAR = 80
_SETTLED_SHARE = 0.002
_FULL_SPEED_NATS = 2.0
_LARGE_DIAMOND = ((0, 0), (2, 0), (-2, 0), (0, 2), (0, -2), (1, 1), (1, -1), (-1, 1), (-1, -1))
_SMALL_DIAMOND = ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))

Shift = tuple[int, int]


def diamond_search(cost: Callable[[Shift], float], start: Shift, stride: int = 1) -> Shift:
    """Walk the large diamond downhill, halving `stride` whenever its centre is best; end with the small diamond."""
    cost = cache(cost)

    def best(centre: Shift, diamond: tuple[Shift, ...], stride: int) -> Shift:
        return min(((centre[0] + x * stride, centre[1] + y * stride) for x, y in diamond), key=cost)

    while stride:
        if (moved := best(start, _LARGE_DIAMOND, stride)) == start:
            stride //= 2
        start = moved
    return best(start, _SMALL_DIAMOND, 1)


class Template:
    """One object as its reference shows it."""

    def __init__(self, image: np.ndarray, region: np.ndarray, settings: ContourSettings) -> None:
        self.region = region
        self._area = int(np.count_nonzero(region))
        self._area_weight = settings.area_weight
        is_near = isinstance(settings.start, str) and settings.start != "circle"
        self._rounds = _ROUNDS_FROM_NEAR if is_near else _ROUNDS_FROM_FAR
        position_weight = settings.position_weight if isinstance(settings, GeometrySettings) else 0.0
        self._space = JointSpace.for_area(self._area, position_weight, settings.color_space)
        self._probes = spread_pixels(region, _SEARCH_SAMPLES)
        reference = self._space.points(image, spread_pixels(region, _REFERENCE_SAMPLES), np.zeros(2), dither=0.5)
        self._energy: KnnEnergy | ParzenEnergy
        if isinstance(settings, ParzenSettings):
            self._energy = ParzenEnergy(reference, settings.bandwidth)
        elif isinstance(settings, KnnSettings):
            self._energy = KnnEnergy(reference, settings.neighbors, settings.derivative)

    def register(self, image: np.ndarray, start: Shift) -> Shift:
        """Equation 4: the translation of the reference region that diverges least."""

        def cost(shift: Shift) -> float:
            pixels = self._probes + shift
            pixels = pixels[((pixels >= 0) & (pixels < image.shape[1::-1])).all(axis=1)]
            return self.divergence(image, pixels, shift) if 4 * len(pixels) > len(self._probes) else np.inf

        return diamond_search(cost, start, max(1, int(self._area**0.5 / 12)))

    def divergence(self, image: np.ndarray, pixels: np.ndarray, shift: Shift) -> float:
        return self._energy.divergence(self._space.points(image, pixels, np.array(shift)))

    def far_circle(self, shift: Shift) -> np.ndarray:
        """A disc around the registered reference, half as wide again as the smallest that holds it."""
        centre, radius = cv2.minEnclosingCircle((self._probes + shift).astype(np.float32))
        canvas = np.zeros(self.region.shape, np.uint8)
        return cv2.circle(canvas, np.rint(centre).astype(int).tolist(), round(1.5 * radius) + 1, 1, -1).view(bool)

    def segment(self, image: np.ndarray, region: np.ndarray, shift: Shift) -> np.ndarray:
        """Move the outline of `region` by equation 13 until it settles."""
        for _ in range(self._rounds):
            before, region = region, self._round(image, region, shift)
            if np.count_nonzero(before ^ region) <= _SETTLED_SHARE * np.count_nonzero(region):
                break
        return region

    def _round(self, image: np.ndarray, region: np.ndarray, shift: Shift) -> np.ndarray:
        """A few steps on fresh splines. Fitting them anew evens out their knots, and lets pieces split and merge."""
        side = np.count_nonzero(region) ** 0.5
        splines = outline_splines(region, max(3.0, side / _KNOTS_A_SIDE))
        for _ in range(_STEPS_A_ROUND):
            if not (area := np.count_nonzero(region)):
                break
            normals = [spline.outward_normals() for spline in splines]
            edge = np.vstack([spline.points() for spline in splines])
            pixels = np.rint(edge).astype(np.intp).clip(0, np.subtract(region.shape[::-1], 1))
            target, points = (
                self._space.points(image, these, np.array(shift))
                for these in (spread_pixels(region, _TARGET_SAMPLES), pixels)
            )
            gains = self._energy.shape_derivative(target, points) + self._area_weight * area
            speeds = np.tanh(gains / _FULL_SPEED_NATS) * max(1.0, side / _STEPS_A_SIDE)
            shares = np.split(speeds[:, None], np.cumsum([len(normal) for normal in normals[:-1]], dtype=int))
            splines = [
                spline.moved(share * normal) for spline, share, normal in zip(splines, shares, normals, strict=True)
            ]
            region = enclosed(splines, region.shape)
        return region


class ContourTracker:
    """Follows each object by itself. Where two claim a pixel, the one that diverges less has it."""

    def __init__(self, reference_image: np.ndarray, ids: np.ndarray, settings: ContourSettings) -> None:
        self._settings = settings
        self._templates: dict[int, Template] = {}
        self._shifts: dict[int, Shift] = {}
        self.correct(reference_image, ids)

    def prepare(self, previous_image: np.ndarray | None, image: np.ndarray) -> None:
        """Nothing can be done ahead."""

    def step(self, image: np.ndarray, prepared: object) -> Callable[[], TrackedFrame]:
        found = {number: self._find(number, image) for number in sorted(self._templates)}
        self._ids: np.ndarray = np.zeros_like(self._ids)
        for number, (region, _) in sorted(found.items(), key=lambda item: item[1][1]):
            self._ids[region] = number
        objects = tuple(
            ObjectState(number, not (self._ids == number).any(), confidence, None)
            for number, (_, confidence) in found.items()
        )
        return partial(TrackedFrame, self._ids, objects, (self._ids > 0) * np.uint8(255))

    def correct(self, image: np.ndarray, ids: np.ndarray) -> None:
        self._ids = ids
        for number in np.unique(ids[ids > 0]).tolist():
            self._templates[number] = Template(image, ids == number, self._settings)
            self._shifts[number] = (0, 0)

    def state(self) -> dict[str, np.ndarray]:
        return {"ids": self._ids, "shifts": np.array([(number, *shift) for number, shift in self._shifts.items()])}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._ids = state["ids"]
        self._shifts = {number: (x, y) for number, x, y in state["shifts"].tolist()}

    def _find(self, number: int, image: np.ndarray) -> tuple[np.ndarray, float]:
        """An object's region in the image, and a confidence that halves as the divergence reaches 2 nats."""
        template, before = self._templates[number], self._shifts[number]
        shift = self._shifts[number] = template.register(image, before)
        region = template.segment(image, self._start(number, before, shift), shift)
        if not region.any():
            return region, 0.0
        divergence = template.divergence(image, spread_pixels(region, _SEARCH_SAMPLES), shift)
        return region, 2 / (2 + max(divergence, 0.0))

    def _start(self, number: int, before: Shift, shift: Shift) -> np.ndarray:
        start, template = self._settings.start, self._templates[number]
        if not isinstance(start, str):
            return np.asarray(start) != 0
        if start == "circle":
            return template.far_circle(shift)
        if start == "previous" and (previous := self._ids == number).any():
            return _shifted(previous, (shift[0] - before[0], shift[1] - before[1]))
        return _shifted(template.region, shift)


def _shifted(region: np.ndarray, shift: Shift) -> np.ndarray:
    translation = np.column_stack([np.eye(2), shift])
    return cv2.warpAffine(region.view(np.uint8), translation, region.shape[::-1], flags=cv2.INTER_NEAREST).view(bool)
