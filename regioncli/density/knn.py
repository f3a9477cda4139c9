"""k-th nearest neighbour estimators: equations 14 to 19 of Boltz, Debreuve and Barlaud.

Samples are arrays of shape (count, dimensions), and results are in nats. Two guards keep them finite: `k` is lowered
to the number of neighbours that exist, and no distance is less than `floor`, since equal samples would give log 0.
For quantised values, such as 8-bit colours, half a step is a good floor.
"""

import math
import os

import numpy as np

from regioncli.errors import InputError

# OpenMP reads this once, as pykdtree loads. Threads that spin between small queries make them many times slower
# whenever the cores have other work, such as the next frame's flow.
_WAIT_POLICY = "OMP_WAIT_POLICY"
_policy_is_ours = _WAIT_POLICY not in os.environ
os.environ.setdefault(_WAIT_POLICY, "passive")
try:
    from pykdtree.kdtree import KDTree
finally:
    if _policy_is_ours:
        del os.environ[_WAIT_POLICY]

FLOOR = 1e-6


class Samples:
    """A data set with its search tree. Every estimator takes one in place of an array, to build the tree only once."""

    def __init__(self, values: np.ndarray, floor: float = FLOOR) -> None:
        values = np.asarray(values)
        if values.ndim == 1:
            values = values[:, None]
        if values.ndim != 2 or not values.size or not np.isfinite(values).all():
            raise InputError(f"the samples have shape {values.shape}; give finite numbers of shape (count, dimensions)")
        self.values = np.ascontiguousarray(values, np.float32 if values.dtype == np.float32 else np.float64)
        self.floor = floor
        self.count, self.dimensions = values.shape
        self._tree = KDTree(self.values)

    def nearest(self, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and indices, each (points, k), of the nearest samples, nearest first."""
        k = min(k, self.count)
        points = np.ascontiguousarray(points, self.values.dtype).reshape(-1, self.dimensions)
        distances, indices = self._tree.query(points, k=k)
        return np.maximum(distances, self.floor).reshape(-1, k), indices.reshape(-1, k)

    def radii(self, points: np.ndarray, k: int) -> np.ndarray:
        """The paper's rho_k: the distance from each point to its k-th nearest sample."""
        return self.nearest(points, k)[0][:, -1]

    def own_radii(self, k: int) -> np.ndarray:
        """rho_k of the samples themselves, none being its own neighbour."""
        return self.radii(self.values, k + 1)

    def covering(self, points: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every (sample, point) pair of indices where the point is within that sample's radius."""
        others = Samples(points, self.floor)
        pending, found, k = np.arange(self.count), [], 2
        while pending.size:
            distances, indices = others.nearest(self.values[pending], k)
            inside = distances <= radii[pending, None]
            may_hold_more = inside[:, -1] & (k < others.count)
            rows, columns = np.nonzero(inside & ~may_hold_more[:, None])
            found.append((pending[rows], indices[rows, columns]))
            pending, k = pending[may_hold_more], 4 * k
        samples, covered = map(np.concatenate, zip(*found, strict=True))
        return samples, covered


Data = Samples | np.ndarray


def neighbor_count(neighbors: int | str, count: int) -> int:
    """The k to use on `count` samples: `neighbors` itself, or for "sqrt" the paper's typical choice."""
    return max(1, round(math.sqrt(count))) if neighbors == "sqrt" else int(neighbors)


def log_ball_volume(dimensions: int) -> float:
    """log v_d, of the unit ball."""
    return dimensions / 2 * math.log(math.pi) - math.lgamma(dimensions / 2 + 1)


def balloon_density(samples: Data, points: np.ndarray, k: int = 3) -> np.ndarray:
    """Equations 14 and 15: the density at each point, from the ball around it that holds k samples."""
    data = _indexed(samples)
    return min(k, data.count) / data.count / _volumes(data.radii(points, k), data.dimensions)


def sample_point_density(samples: Data, points: np.ndarray, k: int = 3) -> np.ndarray:
    """Equation 16: the density at each point, each sample being spread over the ball that holds its k neighbours."""
    data = _indexed(samples)
    radii = data.own_radii(k)
    sources, covered = data.covering(points, radii)
    return np.bincount(covered, 1 / _volumes(radii[sources], data.dimensions), len(points)) / data.count


def entropy(samples: Data, k: int = 3) -> float:
    """Equation 17: the Shannon entropy."""
    data = _indexed(samples)
    return _own_information(data, k) - _digamma(min(k, max(data.count - 1, 1)))


def cross_entropy(target: Data, reference: Data, k: int = 3) -> float:
    """Equation 18: the cross entropy, the mean of -log f_reference over the target."""
    data = _indexed(reference)
    return _cross_information(_indexed(target), data, k) - _digamma(min(k, data.count))


def divergence(target: Data, reference: Data, k: int = 3) -> float:
    """Equation 19: the Kullback-Leibler divergence of the target from the reference. It may come out just below 0."""
    target, reference = _indexed(target), _indexed(reference)
    k = max(1, min(k, reference.count, target.count - 1))
    # The two digamma terms cancel, which spares a tracker the import of SciPy.
    return _cross_information(target, reference, k) - _own_information(target, k)


def _indexed(samples: Data) -> Samples:
    return samples if isinstance(samples, Samples) else Samples(samples)


def _volumes(radii: np.ndarray, dimensions: int) -> np.ndarray:
    return math.exp(log_ball_volume(dimensions)) * radii.astype(np.float64) ** dimensions


def _own_information(data: Samples, k: int) -> float:
    return _information(data.own_radii(k), max(data.count - 1, 1), data.dimensions)


def _cross_information(points: Samples, data: Samples, k: int) -> float:
    if points.dimensions != data.dimensions:
        raise InputError(f"the target has {points.dimensions} dimensions and the reference {data.dimensions}")
    return _information(data.radii(points.values, k), data.count, data.dimensions)


def _information(radii: np.ndarray, count: int, dimensions: int) -> float:
    """The form that equations 17 and 18 share, without its term in k."""
    return log_ball_volume(dimensions) + math.log(count) + dimensions * float(np.log(radii).mean(dtype=np.float64))


def _digamma(k: int) -> float:
    from scipy.special import digamma

    return float(digamma(k))
