"""Fixed-window estimators, the baseline of Boltz, Debreuve and Barlaud: equations 6 and 7, with a Gaussian kernel.

Samples and points are arrays of shape (count, dimensions); `bandwidth` is the kernel's standard deviation.
"""

import math

import numpy as np

from regioncli.density.exponential import exp_in_place

_BLOCK_PAIRS = 1 << 18


def log_density(
    samples: np.ndarray, points: np.ndarray, bandwidth: float, log_weights: np.ndarray | float = 0.0
) -> np.ndarray:
    """The log of equation 7 at each point, finite however far the point lies. Each sample may carry a weight."""
    count, dimensions = samples.shape
    centre = samples.mean(axis=0)
    samples, points = (samples - centre) / bandwidth, (points - centre) / bandwidth
    offsets = (log_weights - 0.5 * np.square(samples).sum(axis=1)).astype(samples.dtype)
    sums = []
    for block in np.array_split(points, 1 + len(points) * count // _BLOCK_PAIRS):
        exponents = block @ samples.T
        exponents += offsets
        largest = exponents.max(axis=1, keepdims=True)
        exponents -= largest
        exp_in_place(exponents)
        sums.append(np.log(exponents.sum(axis=1)) + largest[:, 0] - 0.5 * np.square(block).sum(axis=1))
    return np.concatenate(sums) - math.log(count) - dimensions * math.log(bandwidth * math.sqrt(2 * math.pi))


def entropy(samples: np.ndarray, bandwidth: float) -> float:
    """Equation 6: the Ahmad-Lin estimate."""
    return -float(log_density(samples, samples, bandwidth).mean())


def divergence(target: np.ndarray, reference: np.ndarray, bandwidth: float) -> float:
    """Equation 3 on these densities: the Kullback-Leibler divergence of the target from the reference."""
    return -float(log_density(reference, target, bandwidth).mean()) - entropy(target, bandwidth)
