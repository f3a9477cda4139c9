"""Closed uniform cubic B-splines, to and from masks. Points are (x, y) rows in pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

_STEPS = np.arange(4)[:, None] / 4
_CUBIC = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
_BASIS = _STEPS ** np.arange(4) @ _CUBIC  # (sample of a segment, control point of that segment)
_SLOPES = _STEPS ** np.arange(3) * np.arange(1, 4) @ _CUBIC[1:]
_SPECK_OUTLINE = 8
_FRACTION_BITS = 4


@dataclass(frozen=True)
class Spline:
    """A closed curve with the region on its left, as seen on the screen, sampled four times a segment."""

    controls: np.ndarray

    @classmethod
    def fit(cls, outline: np.ndarray, spacing: float) -> "Spline":
        """The least-squares fit to a closed polygon, with control points about `spacing` pixels apart."""
        closed = np.vstack([outline, outline[:1]])
        arc = np.append(0, np.hypot(*np.diff(closed, axis=0).T).cumsum())
        count = max(8, round(arc[-1] / spacing))
        along = np.linspace(0, arc[-1], count * len(_BASIS), endpoint=False)
        points = np.column_stack([np.interp(along, arc, axis) for axis in closed.T])
        # The normal equations are circulant, so a Fourier transform solves them.
        gram = np.fft.rfft(_gathered(cls(np.eye(count, 1)).points()), axis=0)
        return cls(np.fft.irfft(np.fft.rfft(_gathered(points), axis=0) / gram, count, axis=0))

    def points(self, basis: np.ndarray = _BASIS) -> np.ndarray:
        count = len(self.controls)
        segments = self.controls[(np.arange(count)[:, None] + np.arange(4)) % count]
        return (basis @ segments).reshape(count * len(basis), -1)

    def outward_normals(self) -> np.ndarray:
        tangents = self.points(_SLOPES)
        return tangents[:, ::-1] * [-1, 1] / (np.hypot(*tangents.T)[:, None] + 1e-9)

    def moved(self, velocities: np.ndarray) -> "Spline":
        """Move each control point by the mean velocity of the samples that it bears on."""
        return Spline(self.controls + _gathered(velocities))

    def signed_area(self) -> float:
        return cv2.contourArea(self.controls.astype(np.float32), oriented=True)


def outline_splines(region: np.ndarray, spacing: float) -> list[Spline]:
    """A spline through the edge pixels of each piece and around each hole, specks aside."""
    outlines = cv2.findContours(region.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    shortest = min(_SPECK_OUTLINE, max(map(len, outlines), default=0))
    return [Spline.fit(outline[:, 0], spacing) for outline in outlines if len(outline) >= shortest]


def enclosed(splines: list[Spline], shape: tuple[int, ...]) -> np.ndarray:
    """The boolean region that the splines bound, with the pixels that they pass through."""
    region = np.zeros(shape, np.uint8)
    for spline in sorted(splines, key=lambda spline: -abs(spline.signed_area())):
        polygon = [np.rint(spline.points() * 2**_FRACTION_BITS).astype(np.int32)]
        cv2.fillPoly(region, polygon, int(spline.signed_area() <= 0), shift=_FRACTION_BITS)
        cv2.polylines(region, polygon, True, 1, shift=_FRACTION_BITS)
    return region.view(bool)


def _gathered(values: np.ndarray) -> np.ndarray:
    """For each control point, the mean of the samples' values, weighted by its basis function."""
    shares = _BASIS.T @ values.reshape(-1, len(_BASIS), values.shape[1]) / len(_BASIS)
    return np.sum([np.roll(shares[:, place], place, axis=0) for place in range(4)], axis=0)
