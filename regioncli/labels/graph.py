"""The region adjacency graph of superpixels. It holds only sums, so merging never goes back to the pixels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from regioncli.labels.colors import PerceptualColors
from regioncli.labels.pieces import VOID, find_contacts, group_pairs, strips
from regioncli.refining.ranks import rank_ids
from regioncli.threads import map_in_threads

_BLURS = (1.5, 4.0)
_BLUR_REACH = 2.5  # deviations
_HALO = round(_BLUR_REACH * _BLURS[-1]) + 1  # the reach of the widest blur of a gradient
_BORDERS_AT_ONCE = 1 << 12


def _blur(plane: np.ndarray, sigma: float) -> np.ndarray:
    side = 2 * round(_BLUR_REACH * sigma) + 1
    return cv2.GaussianBlur(plane, (side, side), sigma)


def _sum_by(groups: np.ndarray, count: int, table: np.ndarray, factors: np.ndarray | None = None) -> np.ndarray:
    """Add up the rows of `table`, each times its factor, into `count` groups."""
    from scipy.sparse import csc_array

    factors = np.ones(len(groups), table.dtype) if factors is None else factors.astype(table.dtype, copy=False)
    return csc_array((factors, groups, np.arange(len(groups) + 1, dtype=groups.dtype)), (count, len(groups))) @ table


def _measure_strip(image: PerceptualColors, pieces: np.ndarray, rows: slice) -> tuple[np.ndarray, ...]:
    """The regions in `rows` and their sums, then the ends, steps and strengths of the borders: a row for each."""
    top = max(rows.start - _HALO, 0)
    colors, own = image.planes(slice(top, rows.stop + 1 + _HALO)), slice(rows.start - top, rows.stop - top)
    pieces, height = pieces[rows.start : rows.stop + 1], rows.stop - rows.start
    textures = [np.sqrt(np.abs(cv2.Sobel(colors[0], -1, *order))) for order in ((1, 0), (0, 1))]

    regions, ranks = rank_ids(pieces[:height])
    owners = ranks.astype(np.intp).ravel()
    ys, xs = np.ogrid[float(rows.start) : rows.stop, 0.0 : pieces.shape[1]]
    sums = [np.bincount(owners)]
    for value in (ys, xs, ys**2 + xs**2, *(texture[own] for texture in textures)):
        sums.append(np.bincount(owners, np.broadcast_to(value, ranks.shape).ravel()))
    for plane in colors[:, own]:
        values = plane.astype(np.float64).ravel()
        sums += [np.bincount(owners, values), np.bincount(owners, np.square(values, out=values))]

    first, second = find_contacts(pieces, height)
    ends, border = group_pairs(pieces.take(first), pieces.take(second))
    steps, strengths = [], [np.bincount(border, minlength=ends.shape[1])]
    for sigma, planes in [(sigma, colors) for sigma in (0, *_BLURS)] + [(_BLURS[-1], np.add(*textures)[None])]:
        squares = np.zeros((2, len(first)), np.float32)
        for index, plane in enumerate(planes):
            smooth = (_blur(plane, sigma) if sigma else plane)[own.start :]
            step = smooth.take(second) - smooth.take(first)
            steps.append(np.bincount(border, step, ends.shape[1]))
            squares[min(index, 1)] += step * step
        strengths += [np.bincount(border, size, ends.shape[1]) for size in np.sqrt(squares)]
    tables = (np.array(table, np.float32).T.copy() for table in (steps, strengths[:-1]))
    return regions, np.array(sums).T, ends.T, *tables


@dataclass(frozen=True)
class RegionGraph:
    """Regions numbered from 0. `ends` (2, borders) are the neighbours, the lower number first.

    `sums` is (sums, regions): area, row, column, squared position, 2 of texture, then for each plane its value and its
    square. `steps` is (borders, sums): what the planes, each blurred more and more, and the texture gain from the first
    end to the second. `strengths` is (borders, sums): length, then the sizes of those steps.
    """

    ends: np.ndarray
    sums: np.ndarray
    steps: np.ndarray
    strengths: np.ndarray

    @classmethod
    def build(cls, colors: PerceptualColors, pieces: np.ndarray) -> "RegionGraph":
        """From `perceptual_colors` and a map from `find_pieces`."""
        tables = [*zip(*(_measure_strip(colors, pieces, rows) for rows in strips(pieces.shape)), strict=True)]
        regions, sums, ends, steps, strengths = (np.concatenate(tables.pop(0)) for _ in range(len(tables)))
        sums = np.array([np.bincount(regions - VOID, column)[1:] for column in sums.T])
        in_strips = cls(ends.T, sums, steps, strengths)
        return in_strips.merge(np.arange(len(in_strips), dtype=np.int32))  # joins the parts of each border

    def merge(self, regions: np.ndarray) -> "RegionGraph":
        """The graph after each region has taken its new number in `regions`."""
        first, second = regions.take(self.ends)
        kept = first != second
        ends, border_of_kept = group_pairs(np.minimum(first, second)[kept], np.maximum(first, second)[kept])
        count = ends.shape[1]
        border = np.full(len(kept), count, np.int32)  # those that vanish are summed in a last row
        border[kept] = border_of_kept
        regions = regions.astype(np.intp)
        return RegionGraph(
            ends.astype(np.intp),
            np.array([np.bincount(regions, row) for row in self.sums]),
            _sum_by(border, count + 1, self.steps, np.sign(second - first))[:count],
            _sum_by(border, count + 1, self.strengths)[:count],
        )

    def __len__(self) -> int:
        return self.sums.shape[1]

    @property
    def areas(self) -> np.ndarray:
        return self.sums[0]

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.strengths[:, 0].copy()

    @cached_property
    def colors(self) -> np.ndarray:
        """Each region's mean of each plane."""
        return self.sums[6::2] / self.areas

    @cached_property
    def variances(self) -> np.ndarray:
        return np.maximum(self.sums[7::2] / self.areas - self.colors**2, 0)

    @cached_property
    def spreads(self) -> np.ndarray:
        """How far each region's colours lie from their mean."""
        return np.sqrt(self.variances.sum(axis=0))

    @cached_property
    def gaps(self) -> np.ndarray:
        """The difference in each plane between the means on the two sides of each border."""
        colors = self.colors.astype(np.float32)
        return colors.take(self.ends[1], axis=1) - colors.take(self.ends[0], axis=1)

    @cached_property
    def contrasts(self) -> np.ndarray:
        return _norm(self.gaps)

    @cached_property
    def least_contrasts(self) -> np.ndarray:
        """For each region, the contrast with its likest neighbour."""
        return self.least(self.contrasts, np.inf)

    @cached_property
    def ends_by_area(self) -> np.ndarray:
        """`ends`, with the smaller region first."""
        first, second = self.ends
        swap = (self.areas.take(first) > self.areas.take(second)) * (second - first)
        return np.stack([first + swap, second - swap])

    def total(self, table: np.ndarray) -> np.ndarray:
        """For each region, the sum over its borders of their rows in `table`."""
        return _sum_by(self.ends[0], len(self), table) + _sum_by(self.ends[1], len(self), table)

    def least(self, values: np.ndarray, default: float) -> np.ndarray:
        """For each region, the least of a value over its borders."""
        least = np.full(len(self), default, values.dtype)
        for end in self.ends:
            np.minimum.at(least, end, values)
        return least

    def map_features(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Join, along their last axis, the answers to float32 (features, some borders).

        The features are what the merge score sees of a border, its smaller and its larger region.
        """
        sides, centres = self._region_features(), (self.sums[1:3] / self.areas).T.copy()
        gains = np.array([[1], [4], [10]], np.float32)  # blurred steps are smaller
        by_area = self.ends_by_area

        def answer(start: int) -> np.ndarray:
            some = slice(start, start + _BORDERS_AT_ONCE)
            lengths, gaps, (smaller, larger) = self.lengths[some], self.gaps[:, some], by_area[:, some]
            steps, strengths = (np.divide(table[some].T, lengths, order="C") for table in (self.steps, self.strengths))
            by_blur = steps[:-1].reshape(len(gains), len(gaps), -1)
            apart = np.square(centres.take(smaller, axis=0) - centres.take(larger, axis=0))
            across = [
                [lengths, np.abs(gaps[0]), _norm(gaps[1:]), apart[:, 0] + apart[:, 1], np.abs(steps[-1]) * 40],
                strengths[1:-1] * gains.repeat(2, axis=0),
                strengths[-1:] * 40,
                np.abs(by_blur[:, 0]) * gains,
                _norm(by_blur[:, 1:]) * gains,
            ]
            logs = np.log1p(np.concatenate(across, dtype=np.float32))
            return function(np.concatenate([logs, sides.take(smaller, axis=0).T, sides.take(larger, axis=0).T]))

        return np.hstack(map_in_threads(answer, range(0, len(self.lengths), _BORDERS_AT_ONCE)))

    def _region_features(self) -> np.ndarray:
        rows, columns, squares, *textures = self.sums[1:6] / self.areas
        around = self.total(self.strengths).T
        perimeters = around[0] + 1
        features = [
            self.areas,
            perimeters,
            np.maximum(squares - rows**2 - columns**2, 0) + 0.2,
            *textures,
            self.colors[0],
            self.variances[0],
            self.variances[1:].sum(axis=0),
            np.minimum(self.least_contrasts, 200),
            self.total(self.contrasts * self.lengths) / perimeters,
            *(around[3:7] / perimeters * 4),
        ]
        return np.log1p(np.array(features, np.float32)).T.copy()


def _norm(planes: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(planes).sum(axis=-2))
