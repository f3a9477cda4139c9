"""The divergence from a reference region, and its shape derivative: equations 12 and 20 of Boltz et al.

`shape_derivative` returns |T| (A(s) - lambda): by how much |T| times the divergence would rise if the point s left the
target. The paper prints the first term of both equations with the opposite sign.
"""

import numpy as np

from regioncli.density import knn, parzen


class KnnEnergy:
    """Equations 19 and 20. `derivative` is "balloon" or "sample-point"."""

    def __init__(self, reference: np.ndarray, neighbors: int | str, derivative: str) -> None:
        self._reference = knn.Samples(reference)
        self._k = min(knn.neighbor_count(neighbors, len(reference)), len(reference))
        self._derivative = derivative

    def divergence(self, target: np.ndarray) -> float:
        return knn.divergence(target, self._reference, self._k)

    def shape_derivative(self, target: np.ndarray, points: np.ndarray) -> np.ndarray:
        match, crowding = self.terms(target, points)
        return match + crowding

    def terms(self, target: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How much better than the target's mean each point matches, and its effect on its neighbours' densities."""
        samples = knn.Samples(target)
        k, dimensions = max(1, min(self._k, samples.count - 1)), samples.dimensions
        radii = samples.own_radii(k)
        distances, neighbours = samples.nearest(points, k + 1)
        is_sample = distances[:, :1] <= samples.floor
        reach = np.where(is_sample, distances[:, -k:], distances[:, :k])[:, -1]
        mean_log_ratio = np.log(self._reference.radii(target, k) / radii).mean()
        match = dimensions * (mean_log_ratio - np.log(self._reference.radii(points, k) / reach))
        if self._derivative == "balloon":
            others = np.where(is_sample, neighbours[:, -k:], neighbours[:, :k])
            support = ((radii[others] / reach[:, None]).astype(np.float64) ** dimensions).sum(axis=1)
        else:
            support = np.bincount(samples.covering(points, radii)[1], minlength=len(points)) - is_sample[:, 0]
        return match, 1 - support / k


class ParzenEnergy:
    """Equations 6, 7 and 12."""

    def __init__(self, reference: np.ndarray, bandwidth: float) -> None:
        self._reference = reference
        self._bandwidth = bandwidth

    def divergence(self, target: np.ndarray) -> float:
        return parzen.divergence(target, self._reference, self._bandwidth)

    def shape_derivative(self, target: np.ndarray, points: np.ndarray) -> np.ndarray:
        both = np.vstack([target, points])
        own = parzen.log_density(target, both, self._bandwidth)
        log_ratios = own - parzen.log_density(self._reference, both, self._bandwidth)
        support = np.exp(parzen.log_density(target, points, self._bandwidth, -own[: len(target)]))
        return log_ratios[: len(target)].mean() - log_ratios[len(target) :] + 1 - support
