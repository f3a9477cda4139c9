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

    A few dimensions are searched in a k-d tree. Embeddings are searched by matrix product, since a tree prunes nothing
    there.
    """

    def __init__(self, inside: np.ndarray, outside: np.ndarray, k: int = 3) -> None:
        self.k = k
        by_tree = inside.shape[1] <= _MOST_TREE_DIMENSIONS
        self.classes = [Samples(side) if by_tree else _Vectors(side) for side in (inside, outside)]

    def log_radii(self, grid: np.ndarray, floor: float) -> np.ndarray:
        """For (height, width, dimensions): log(rho_k + floor) among the object's samples, and among the others.

        By equation 15, their difference times the dimensions is the log-ratio of the two densities.
        """
        points = grid.reshape(-1, grid.shape[2])
        radii = np.stack([samples.radii(points, self.k) for samples in self.classes])
        return np.log(radii + np.float32(floor)).reshape(2, *grid.shape[:2])


class _Vectors:
    def __init__(self, values: np.ndarray) -> None:
        # With one more coordinate, |point|^2 - |point - value|^2 is one matrix product.
        self.values = np.column_stack([2 * values, -np.square(values).sum(axis=1)])

    def radii(self, points: np.ndarray, k: int) -> np.ndarray:
        """Stands in for rho_k without sorting: the mean over k interleaved parts of the nearest in each."""
        k = min(k, len(self.values))
        usable = self.values[: len(self.values) // k * k]
        blocks = np.array_split(np.column_stack([points, np.ones_like(points[:, 0])]), len(points) // _BLOCK + 1)
        likeness = np.hstack([(usable @ block.T).reshape(-1, k, len(block)).max(axis=0) for block in blocks])
        return np.sqrt(np.maximum(np.einsum("ij,ij->i", points, points) - likeness.mean(axis=0), 0))
