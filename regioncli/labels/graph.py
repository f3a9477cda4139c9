"""The graph of adjacent regions. All it knows of them are sums, so merging never goes back to the pixels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from regioncli.bands import to_levels
from regioncli.labels.pieces import find_contacts, group_pairs

_BLURS = (1.5, 4.0)
_LEVELS_PER_LIGHTNESS = 2.55


def perceptual_colors(image: np.ndarray) -> np.ndarray:
    """Return float32 (planes, height, width): lightness from 0 to 100, then hues on a like scale.

    That is CIELAB for three bands. Any other number is turned into its mean and its differences, losing nothing.
    """
    levels = to_levels(image)
    if levels.shape[2] in (2, 4) and np.ptp(levels[..., -1]) == 0:  # an opaque alpha band
        levels = levels[..., :-1]
    count = levels.shape[2]
    if count == 3:
        planes = np.array(cv2.split(cv2.cvtColor(levels, cv2.COLOR_RGB2Lab)), np.float32)
        planes[0] /= _LEVELS_PER_LIGHTNESS
        return planes
    cosines = np.cos(np.outer(np.arange(count), np.arange(count) + 0.5) * np.pi / count) / count
    cosines[1:] *= 3
    return np.einsum("pb,yxb->pyx", (cosines / _LEVELS_PER_LIGHTNESS).astype(np.float32), levels, order="C")


def _blur(plane: np.ndarray, sigma: float) -> np.ndarray:
    side = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(plane, (side, side), sigma)


def _sum_by(groups: np.ndarray, count: int, rows: Iterable[np.ndarray | None]) -> np.ndarray:
    return np.array([np.bincount(groups, row, count) for row in rows], np.float64)


@dataclass(frozen=True)
class RegionGraph:
    """Regions numbered from 0. `ends` (2, borders) are the neighbours, the lower number first.

    The sums are (rows, regions or borders). `sums`: area, row, column, squared position, 2 of texture, then for each
    plane its value and its square. `steps`: what the planes, each blurred more and more, and the texture gain from the
    first end to the second. `strengths`: length, then the sizes of those steps.
    """

    ends: np.ndarray
    sums: np.ndarray
    steps: np.ndarray
    strengths: np.ndarray

    @classmethod
    def build(cls, colors: np.ndarray, pieces: np.ndarray) -> "RegionGraph":
        """From `perceptual_colors` and a map from `find_pieces`."""
        first, second = find_contacts(pieces)
        ends, border = group_pairs(pieces.take(first), pieces.take(second))
        textures = [np.sqrt(np.abs(cv2.Sobel(colors[0], -1, *order))) for order in ((1, 0), (0, 1))]
        borders = ends.shape[1]

        steps, strengths = [], [np.bincount(border, minlength=borders)]
        layers = [(sigma, colors) for sigma in (0, *_BLURS)] + [(_BLURS[-1], np.add(*textures)[None])]
        for sigma, planes in layers:
            squares = np.zeros((2, len(first)), np.float32)
            for index, plane in enumerate(planes):
                smooth = _blur(plane, sigma) if sigma else plane
                step = smooth.take(second) - smooth.take(first)
                steps.append(np.bincount(border, step, borders))
                squares[min(index, 1)] += step * step
            strengths.extend(_sum_by(border, borders, np.sqrt(squares)))

        def values() -> Iterator[np.ndarray | None]:
            rows, columns = np.ogrid[0.0 : pieces.shape[0], 0.0 : pieces.shape[1]]
            yield None
            for plane in (rows, columns, rows**2 + columns**2, *textures):
                yield np.broadcast_to(plane, pieces.shape).ravel()
            for plane in colors:
                yield plane.ravel()
                yield np.square(plane.ravel(), dtype=np.float64)

        sums = _sum_by(np.add(pieces.ravel(), 1, dtype=np.intp), 0, values())[:, 1:]
        return cls(ends, sums, np.array(steps), np.array(strengths[:-1]))

    def merge(self, regions: np.ndarray) -> "RegionGraph":
        """The graph after each region has taken its new number in `regions`."""
        first, second = regions[self.ends]
        kept = np.flatnonzero(first != second)
        first, second = first[kept], second[kept]
        ends, border = group_pairs(np.minimum(first, second), np.maximum(first, second))
        return RegionGraph(
            ends,
            _sum_by(regions, 0, self.sums),
            _sum_by(border, 0, self.steps[:, kept] * np.sign(second - first)),
            _sum_by(border, 0, self.strengths[:, kept]),
        )

    def __len__(self) -> int:
        return self.sums.shape[1]

    @property
    def areas(self) -> np.ndarray:
        return self.sums[0]

    @property
    def lengths(self) -> np.ndarray:
        return self.strengths[0]

    @cached_property
    def colors(self) -> np.ndarray:
        """Each region's mean of each plane."""
        return self.sums[6::2] / self.areas

    @cached_property
    def variances(self) -> np.ndarray:
        return np.maximum(self.sums[7::2] / self.areas - self.colors**2, 0)

    @property
    def spreads(self) -> np.ndarray:
        """How far each region's colours lie from their mean."""
        return np.sqrt(self.variances.sum(axis=0))

    @cached_property
    def gaps(self) -> np.ndarray:
        """The difference in each plane between the means on the two sides of each border."""
        return self.colors.take(self.ends[1], axis=1) - self.colors.take(self.ends[0], axis=1)

    @cached_property
    def contrasts(self) -> np.ndarray:
        return _norm(self.gaps)

    def total(self, values: np.ndarray) -> np.ndarray:
        """For each region, the sum of a value over its borders."""
        return np.bincount(self.ends[0], values, len(self)) + np.bincount(self.ends[1], values, len(self))

    def least(self, values: np.ndarray, default: float) -> np.ndarray:
        """For each region, the least of a value over its borders."""
        least = np.full(len(self), default, values.dtype)
        for end in self.ends:
            np.minimum.at(least, end, values)
        return least

    def features(self) -> np.ndarray:
        """Float32 (features, borders): what the merge score sees of a border, its smaller and its larger region."""
        rows, columns, squares, *textures = self.sums[1:6] / self.areas
        extents = np.maximum(squares - rows**2 - columns**2, 0) + 0.2
        sides = np.array(
            [
                self.areas,
                perimeters := self.total(self.lengths) + 1,
                extents,
                *textures,
                self.colors[0],
                self.variances[0],
                self.variances[1:].sum(axis=0),
                self.least(self.contrasts, 200),
                self.total(self.contrasts * self.lengths) / perimeters,
                *(self.total(self.strengths[row]) / perimeters * 4 for row in (3, 4, 5, 6)),
            ],
            np.float32,
        )
        swap = self.areas[self.ends[0]] > self.areas[self.ends[1]]
        smaller, larger = np.where(swap, self.ends[::-1], self.ends)
        steps = (self.steps[:-1] / self.lengths).reshape(1 + len(_BLURS), len(self.colors), -1)
        across = np.array(
            [
                self.lengths,
                np.abs(self.gaps[0]),
                _norm(self.gaps[1:]),
                (rows[smaller] - rows[larger]) ** 2 + (columns[smaller] - columns[larger]) ** 2,
                np.abs(self.steps[-1]) / self.lengths * 40,
                *(self.strengths[1:] / self.lengths * np.array([[1], [1], [4], [4], [10], [10], [40]])),
                *(np.abs(steps[:, 0]) * np.array([[1], [4], [10]])),
                *(_norm(steps[:, 1:]) * np.array([[1], [4], [10]])),
            ],
            np.float32,
        )
        sides = np.log1p(sides)
        return np.concatenate([np.log1p(across), sides.take(smaller, axis=1), sides.take(larger, axis=1)])


def _norm(planes: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(planes).sum(axis=-2))
