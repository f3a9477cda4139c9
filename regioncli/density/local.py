"""The first paper's local colour densities (equation 5) at low rank, so that more bandwidths cost almost nothing.

Each pixel is softly assigned to a few typical colours, and the colour kernel between two pixels is the product of
their assignments. A local density is then a histogram for each tile, a blur across tiles, and a product with the
pixel's own assignment.
"""

from functools import lru_cache

import numpy as np

from regioncli.density.exponential import exp_in_place

TILE = 4
_SAMPLES = 640
_KMEANS_ROUNDS = 3


class LocalDensity:
    """Densities of `values`, (dimensions, height, width) with sides that `TILE` divides.

    The typical values, and the bandwidth among them, are taken from the pixels of `focus`.
    """

    def __init__(self, values: np.ndarray, focus: np.ndarray, centres: int = 24, finest: float = 0.04) -> None:
        self.shape = focus.shape
        pixels = np.flatnonzero(focus) if focus.any() else np.arange(focus.size)
        samples = values.reshape(len(values), -1)[:, pixels[(_golden_steps() * len(pixels)).astype(np.intp)]].T
        typical, spread = _cluster(samples, centres)
        variance = max(0.6 * spread, finest**2)
        # With two more coordinates, -|value - centre|^2 / 2 variance is one matrix product.
        points = self._tiled(np.concatenate([values, np.square(values).sum(axis=0)[None], np.ones_like(values[:1])]))
        weights = np.vstack([2 * typical.T, np.full(centres, -1), -np.square(typical).sum(axis=1)]) / (2 * variance)
        shares = points.transpose(0, 2, 1).reshape(-1, len(weights)) @ weights.astype(np.float32)
        exp_in_place(shares, lowest=-40)
        shares /= shares @ np.ones((centres, 1), np.float32)
        self.shares = shares.reshape(-1, TILE * TILE, centres)

    def log_ratios(self, inside: np.ndarray, outside: np.ndarray, bandwidths: tuple[float, ...]) -> np.ndarray:
        """log p(value | object) - log p(value | surroundings) for each spatial bandwidth, given in pixels.

        `inside` and `outside` weigh each pixel as a sample of that class. An infinite bandwidth is the whole view.
        """
        rows, columns = (side // TILE for side in self.shape)
        centres = self.shares.shape[2]
        counts = (self._tiled(np.stack([inside, outside])) @ self.shares).reshape(rows, -1)
        local = np.empty((rows, columns, len(bandwidths), 2 * centres), np.float32)
        for index, bandwidth in enumerate(bandwidths):
            blurred = (_gaussian(rows, bandwidth / TILE) @ counts).reshape(rows, columns, -1)
            local[:, :, index] = _gaussian(columns, bandwidth / TILE) @ blurred
        histograms = local.reshape(-1, centres)
        histograms /= histograms @ np.ones((centres, 1), np.float32) + 0.1
        densities = histograms.reshape(rows * columns, -1, centres) @ self.shares.transpose(0, 2, 1) + 0.004
        ratios = np.log(densities[:, 0::2] / densities[:, 1::2])
        return ratios.reshape(rows, columns, -1, TILE, TILE).transpose(2, 0, 3, 1, 4).reshape(-1, *self.shape)

    def _tiled(self, planes: np.ndarray) -> np.ndarray:
        """(planes, height, width) as (tiles, planes, pixels of a tile)."""
        blocks = planes.reshape(len(planes), self.shape[0] // TILE, TILE, -1, TILE)
        return blocks.transpose(1, 3, 0, 2, 4).reshape(-1, len(planes), TILE * TILE)


@lru_cache(maxsize=1)
def _golden_steps() -> np.ndarray:
    """Fractions that spread evenly over 0 to 1 however few are taken: a sample that needs no seed."""
    return np.arange(1, _SAMPLES + 1) * 0.6180339887498949 % 1


def _cluster(samples: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """A few rounds of k-means: the centres, and the mean squared distance to them."""
    centres = samples[:count].copy()
    for _ in range(_KMEANS_ROUNDS):
        nearest = (np.square(centres).sum(axis=1) - samples @ (2 * centres.T)).argmin(axis=1)
        members = (nearest == np.arange(count)[:, None]).astype(np.float32)
        sizes = members.sum(axis=1, keepdims=True)
        centres = np.where(sizes > 0, members @ samples / np.maximum(sizes, 1), centres)
    return centres, float(np.square(samples - centres[nearest]).sum(axis=1).mean())


@lru_cache(maxsize=512)
def _gaussian(length: int, sigma: float) -> np.ndarray:
    """The matrix that blurs a row of `length` values."""
    offsets = np.arange(length, dtype=np.float32)
    weights = np.exp(-np.minimum(0.5 * np.square((offsets[:, None] - offsets) / sigma), 20))
    return weights / weights.sum(axis=1, keepdims=True)
