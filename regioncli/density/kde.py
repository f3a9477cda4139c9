"""The joint density of position, colour and label of Takeshima, Ida and Kaneko (2007), equations 2 to 6.

Constant factors are left out, since only the largest density matters: a pixel votes for itself with weight 1.
`JointDensity.weights` is the definition, in float64. `Tally` gets the same sums for a tile at once, as matrix
products, together with a bound on their rounding error, so that the caller knows when to ask the definition.
"""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from regioncli.density.exponential import exp_in_place
from regioncli.mask_kinds import distinct
from regioncli.settings.refine import KdeSettings

TILE = 16
GAUSSIAN_REACH = 6  # bandwidths; the kernel has 1.5e-8 of its mass beyond

_VOTERS_AT_ONCE = 512  # keeps a tile's weights in the processor's cache
_FEW_LABELS = 12
_CACHE_LINE = 64
_SHARPEST_BANDWIDTH = 0.01  # on whole numbers, every narrower kernel gives the same weights
_SUMMING_ERROR = 2e-5  # of cv2.exp and of float32 sums


@dataclass(frozen=True)
class Kernel:
    """Equation 2 (uniform) or 3 (Gaussian), on points with whole-number coordinates."""

    uniform: bool
    bandwidth: float

    def __call__(self, squared_distance: np.ndarray) -> np.ndarray:
        if self.uniform:
            return (squared_distance < self.bandwidth**2).astype(np.float64)
        return np.exp(-squared_distance / (2 * self.bandwidth**2))

    def exponents(self, lifted: np.ndarray) -> np.ndarray:
        """The matrix that turns other lifted points into their log-weights at these.

        The uniform kernel's are far above zero inside it and far below outside, to be capped by the caller.
        """
        offset, scale = (math.ceil(self.bandwidth**2) - 0.5, 256) if self.uniform else (0, 0.5 / self.bandwidth**2)
        form = lifted * (2 * scale)
        form[-2] = -scale
        form[-1] = (offset - lifted[-2]) * scale
        return form

    def rounding(self, largest_square: float, dtype: type) -> float:
        """The relative error of a weight between points whose squared lengths are at most `largest_square`."""
        error = 4 * largest_square * float(np.finfo(dtype).eps)
        return float(error > 0.5) if self.uniform else error / self.bandwidth**2


def _lift(points: np.ndarray, centre: float, dtype: type) -> np.ndarray:
    """Append squared length and 1 to (dimensions, n) points: squared distances are linear in these."""
    lifted: np.ndarray = np.empty((len(points) + 2, points.shape[1]), dtype)
    centred = np.subtract(points, centre, out=lifted[:-2], dtype=dtype)
    np.einsum("ij,ij->j", centred, centred, out=lifted[-2])
    lifted[-1] = 1
    return lifted


def _aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An empty array that starts on a cache line, where vector instructions are quickest."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:size].view(dtype).reshape(shape)


class JointDensity:
    """The kernels on one (height, width, bands) uint8 image. Pixels where `votes` is false have no weight.

    All maps are padded (see `pad`), so that every tile and every pixel has a whole window.
    """

    def __init__(self, levels: np.ndarray, votes: np.ndarray, settings: KdeSettings) -> None:
        self.space, self.color = (
            Kernel(kind == "uniform", min(max(bandwidth, _SHARPEST_BANDWIDTH), 1e12))
            for kind, bandwidth in (
                (settings.spatial_kernel, settings.spatial_bandwidth),
                (settings.color_kernel, settings.color_bandwidth),
            )
        )
        radius = self.space.bandwidth * (1 if self.space.uniform else GAUSSIAN_REACH)
        self.shape = votes.shape
        self.reach = min(math.ceil(radius), max(self.shape)) - 1
        self.votes = self.pad(votes)
        self.planes = np.stack([self.pad(band) for band in np.moveaxis(levels, 2, 0)])

        squares = np.arange(-self.reach, self.reach + 1) ** 2
        self._by_offset = self.space(squares[:, None] + squares) * (squares[:, None] + squares < radius**2)
        self._by_color_distance = self.color(np.arange(len(self.planes) * 255**2 + 1))

        def rounding(dtype: type) -> float:
            in_space = self.space.rounding(2 * (self.reach + TILE / 2) ** 2, dtype)
            return _SUMMING_ERROR + in_space + self.color.rounding(len(self.planes) * 128**2, dtype)

        self.dtype = np.float32 if rounding(np.float32) < 2e-3 else np.float64
        self.rounding = rounding(self.dtype)

        along = np.arange(-self.reach, TILE + self.reach)
        gaps = (along - along.clip(0, TILE - 1)) ** 2
        self.within_reach = gaps[:, None] + gaps < radius**2
        rows, columns = np.indices(self.within_reach.shape).reshape(2, -1)
        self._offsets = rows * self.votes.shape[1] + columns
        self._positions = _lift(np.stack([rows, columns]), self.reach + TILE // 2, self.dtype)
        tile = np.indices((TILE, TILE)).reshape(2, -1)
        self._space_form = self.space.exponents(_lift(tile, TILE // 2, self.dtype))
        self._scratch = threading.local()

    def scratch(self, name: str, shape: tuple[int, ...], dtype: type) -> np.ndarray:
        """The calling thread's own working array of that name."""
        if not hasattr(self._scratch, name):
            setattr(self._scratch, name, _aligned(shape, dtype))
        return getattr(self._scratch, name)

    def pad(self, values: np.ndarray) -> np.ndarray:
        """Surround a map by the kernel's reach, and fill it up to whole tiles."""
        return np.pad(values, [(self.reach, self.reach + -side % TILE) for side in self.shape])

    def square(self, top: int, left: int, side: int) -> tuple[slice, slice]:
        """Where a square of the image lies in a padded map."""
        top, left = top + self.reach, left + self.reach
        return slice(top, top + side), slice(left, left + side)

    def window(self, top: int, left: int, side: int) -> tuple[slice, slice]:
        """The same square with all that is within its reach."""
        return self.square(top - self.reach, left - self.reach, side + 2 * self.reach)

    def weights(self, row: int, column: int) -> np.ndarray:
        """Equation 4: the weight at one pixel of each pixel in its window."""
        window = self.window(row, column, 1)
        colors = self.planes[:, *window].astype(np.int32)
        colors -= self.planes[:, *self.square(row, column, 1)]
        weights = self._by_color_distance.take(np.einsum("bij,bij->ij", colors, colors))
        weights *= self._by_offset
        weights *= self.votes[window]
        return weights

    def color_form(self, top: int, left: int) -> np.ndarray:
        """What `tile_weights` needs of a tile's own colours."""
        colors = self.planes[:, *self.square(top, left, TILE)].reshape(len(self.planes), -1)
        return self.color.exponents(_lift(colors, 128, self.dtype))

    def tile_weights(
        self, top: int, left: int, color_form: np.ndarray, voters: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield some of `voters`, which index a tile's flattened window, and their (voters, pixels) weights in it."""
        in_image = self._offsets.take(voters) + (top * self.votes.shape[1] + left)
        colors = _lift(self.planes.reshape(len(self.planes), -1).take(in_image, axis=1), 128, self.dtype).T
        positions = self._positions.take(voters, axis=1).T
        combine = cv2.min if self.space.uniform or self.color.uniform else cv2.add
        exponents = self.scratch("exponents", (2, _VOTERS_AT_ONCE, TILE * TILE), self.dtype)
        for start in range(0, len(voters), _VOTERS_AT_ONCE):
            some = slice(start, start + _VOTERS_AT_ONCE)
            weights, in_space = exponents[:, : len(voters) - start]
            np.matmul(colors[some], color_form, out=weights)
            combine(weights, np.matmul(positions[some], self._space_form, out=in_space), weights)
            if self.space.uniform and self.color.uniform:
                cv2.min(weights, 0.0, weights)
            yield some, exp_in_place(weights)


class Tally:
    """Equation 5 at the pixels of one tile, for the labels within its reach alone. Labels are ranks, from 0."""

    def __init__(self, density: JointDensity, top: int, left: int, dtype: np.dtype) -> None:
        self._density, self._top, self._left = density, top, left
        self._color_form = density.color_form(top, left)
        self.labels = np.empty(0, dtype)
        self._voters = np.empty(0, np.intp)
        # The last row sums every weight that was ever added or moved: rounding errors grow with it.
        self._sums = np.zeros((1, TILE * TILE), density.dtype)

    @property
    def densities(self) -> np.ndarray:
        """(labels, pixels), in the order of the ascending `labels`."""
        return self._sums[:-1]

    @property
    def tolerance(self) -> np.ndarray:
        """For each pixel, the gap below which the order of two densities is not certain."""
        space = self._density.space
        cut_off = 0 if space.uniform else 1e-6 * min(space.bandwidth, self._density.reach) ** 2
        return self._sums[-1] * (2 * self._density.rounding) + cut_off

    def cast(self, voters: np.ndarray, labels: np.ndarray, former: np.ndarray | None = None) -> None:
        """Count `voters` for their `labels`, and no longer for their `former` ones."""
        marks = labels[:, None] if former is None else np.stack([labels, former], axis=1)
        rows = self._rows_of(marks)
        if not len(self.labels) or (self.labels.take(rows, mode="clip") != marks).any():
            self._admit(labels)
            rows = self._rows_of(marks)
        signs = np.array([1, -1], self._sums.dtype)[: marks.shape[1]]
        self._voters += np.bincount(rows[:, 0], minlength=len(self._voters))
        if former is not None:
            self._voters -= np.bincount(rows[:, 1], minlength=len(self._voters))
        batches = self._density.tile_weights(self._top, self._left, self._color_form, voters)
        (self._add_few if len(self.labels) <= _FEW_LABELS else self._add_many)(batches, rows, signs)
        if np.count_nonzero(self._voters) < 0.8 * len(self._voters):
            alive = self._voters > 0
            self.labels, self._voters, self._sums = self.labels[alive], self._voters[alive], self._sums[[*alive, True]]

    def _rows_of(self, labels: np.ndarray) -> np.ndarray:
        """Where each label is in the tally. For one that is not, any number."""
        if not len(self.labels):
            return labels
        table = self._density.scratch("rows", (self._density.shape[0] * self._density.shape[1],), np.int32)
        table[self.labels] = np.arange(len(self.labels))
        return table.take(labels)

    def _add_few(self, batches: Iterator[tuple[slice, np.ndarray]], rows: np.ndarray, signs: np.ndarray) -> None:
        ballots = np.ones((len(self._sums), len(rows)), signs.dtype)
        each = np.arange(len(self.labels))[:, None]
        np.equal(each, rows[:, 0], out=ballots[:-1])
        if len(signs) > 1:
            ballots[:-1] -= each == rows[:, 1]
        for some, weights in batches:
            self._sums += ballots[:, some] @ weights

    def _add_many(self, batches: Iterator[tuple[slice, np.ndarray]], rows: np.ndarray, signs: np.ndarray) -> None:
        from scipy.sparse import csc_array

        entries, starts = np.tile(signs, len(rows)), np.arange(0, rows.size + 1, len(signs), dtype=rows.dtype)
        for some, weights in batches:
            marked, count = rows[some].ravel(), len(weights)
            ballots = csc_array((entries[: len(marked)], marked, starts[: count + 1]), (len(self.labels), count))
            self._sums[:-1] += ballots @ weights
            self._sums[-1] += np.ones(count, signs.dtype) @ weights

    def _admit(self, labels: np.ndarray) -> None:
        known, voters, sums = self.labels, self._voters, self._sums
        self.labels = distinct(np.append(known, labels))
        self._voters = np.zeros(len(self.labels), np.intp)
        self._sums = np.zeros((len(self.labels) + 1, TILE * TILE), sums.dtype)
        rows = self.labels.searchsorted(known)
        self._voters[rows], self._sums[rows], self._sums[-1] = voters, sums[:-1], sums[-1]
