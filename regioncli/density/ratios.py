"""Per-point kNN log-density ratios: the integrand of the second paper's divergence (equation 19), less constants."""

import numpy as np

from regioncli.density.knn import Samples

_MOST_TREE_DIMENSIONS = 8
_BLOCK = 256


def sure_places(probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of what is surely the object, and of what surely is not. Neither is empty."""
    inside, outside = probability >= 0.7 * probability.max(), probability <= max(0.1, probability.min())
    return np.flatnonzero(inside), np.flatnonzero(outside)


class NeighborRatio:
    """Samples of an object and of its surroundings, each (count, dimensions) float32.

    A few dimensions are searched in a k-d tree. Embeddings, which must have unit length, are searched by matrix
    product, since a tree prunes nothing there.
    """

    def __init__(self, inside: np.ndarray, outside: np.ndarray, k: int = 3) -> None:
        self.k = k
        by_tree = inside.shape[1] <= _MOST_TREE_DIMENSIONS
        self.classes = [Samples(side) if by_tree else _UnitVectors(side) for side in (inside, outside)]

    def log_radii(self, grid: np.ndarray, floor: float) -> np.ndarray:
        """For (height, width, dimensions): log(rho_k + floor) among the object's samples, and among the others.

        By equation 15, their difference times the dimensions is the log-ratio of the two densities.
        """
        points = grid.reshape(-1, grid.shape[2])
        radii = np.stack([samples.radii(points, self.k) for samples in self.classes])
        return np.log(radii + np.float32(floor)).reshape(2, *grid.shape[:2])


class _UnitVectors:
    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def radii(self, points: np.ndarray, k: int) -> np.ndarray:
        """Stands in for rho_k without sorting: the mean over k interleaved parts of the nearest in each."""
        k = min(k, len(self.values))
        usable = self.values[: len(self.values) // k * k]
        likeness = [
            (usable @ points[start : start + _BLOCK].T).reshape(-1, k, min(_BLOCK, len(points) - start)).max(axis=0)
            for start in range(0, len(points), _BLOCK)
        ]
        return np.sqrt(np.maximum(2 - 2 * np.hstack(likeness).mean(axis=0), 0))
