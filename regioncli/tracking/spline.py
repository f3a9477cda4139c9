"""Closed uniform cubic B-splines, to and from masks. Points are (x, y) rows in pixels."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from regioncli.polygons import wound_around

_SAMPLES = 4  # in a segment
_SPECK_OUTLINE = 8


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
        along = np.linspace(0, arc[-1], count * _SAMPLES, endpoint=False)
        points = np.column_stack([np.interp(along, arc, axis) for axis in closed.T])
        # The normal equations are circulant, so a Fourier transform solves them.
        gram = np.fft.rfft(_gathered(cls(np.eye(count, 1)).points()), axis=0)
        return cls(np.fft.irfft(np.fft.rfft(_gathered(points), axis=0) / gram, count, axis=0))

    def points(self, derivative: int = 0) -> np.ndarray:
        count = len(self.controls)
        segments = self.controls[(np.arange(count)[:, None] + np.arange(4)) % count]
        return (_basis(derivative) @ segments).reshape(count * _SAMPLES, -1)

    def outward_normals(self) -> np.ndarray:
        tangents = self.points(derivative=1)
        return tangents[:, ::-1] * [-1, 1] / (np.hypot(*tangents.T)[:, None] + 1e-9)

    def moved(self, velocities: np.ndarray) -> "Spline":
        """Move each control point by the mean velocity of the samples that it bears on."""
        return Spline(self.controls + _gathered(velocities))


def outline_splines(region: np.ndarray, spacing: float) -> list[Spline]:
    """A spline around each piece and each hole, specks aside."""
    outlines = cv2.findContours(region.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    shortest = min(_SPECK_OUTLINE, max(map(len, outlines), default=0))
    through_centres = [Spline.fit(outline[:, 0], spacing) for outline in outlines if len(outline) >= shortest]
    return [spline.moved(spline.outward_normals() / 2) for spline in through_centres]


def enclosed(splines: list[Spline], shape: tuple[int, ...]) -> np.ndarray:
    """The pixels that the splines wind around. Where a thin part has crossed itself they wind backward: it is gone."""
    return wound_around([spline.points() for spline in splines], shape)


@cache
def _basis(derivative: int) -> np.ndarray:
    """(sample of a segment, control point of that segment). Uniform knots make it the same for every segment."""
    from scipy.interpolate import BSpline

    return BSpline(np.arange(-3, 5), np.eye(4), k=3)(np.arange(_SAMPLES) / _SAMPLES, nu=derivative)


def _gathered(values: np.ndarray) -> np.ndarray:
    """For each control point, the mean of the samples' values, weighted by its basis function."""
    shares = _basis(0).T @ values.reshape(-1, _SAMPLES, values.shape[1]) / _SAMPLES
    return np.sum([np.roll(shares[:, place], place, axis=0) for place in range(4)], axis=0)
