"""The first stage of the adaptive refiner: decide, on the working scale, where the outline runs."""

import numpy as np

from regioncli import networks
from regioncli.density.local import LocalDensity
from regioncli.geometry import signed_distance
from regioncli.refining.colors import Contrast, edge_strength

BANDWIDTHS = (3.0, 7.0, 16.0, np.inf)
"""Spatial bandwidths, in pixels of the working scale."""
_SETTLED = 0.2
_MOST_PASSES = 3


def sample_weights(probability: np.ndarray, distance: np.ndarray, doubt: float) -> tuple[np.ndarray, np.ndarray]:
    """How much each pixel counts as a sample of the object and of its surroundings: less near the outline."""
    trust = np.clip(np.abs(distance) / doubt, 0.15, 1)
    return np.square(probability) * trust, np.square(1 - probability) * trust


class ColorEvidence:
    """What the colours of a view say, given any estimate of the object. The tracker uses it too."""

    def __init__(self, rgb: np.ndarray, start: np.ndarray) -> None:
        self.colors = Contrast.fit(rgb)(rgb)
        self.edges, self.start = edge_strength(self.colors), start
        self.start_distance = signed_distance(start > 0.5)
        self.density = LocalDensity(self.colors, np.abs(self.start_distance) < 14)

    def planes(self, estimate: np.ndarray | None) -> list[np.ndarray | float]:
        """Colours, the start, the estimate (None in a first pass), and the log-ratios of the local densities."""
        if estimate is None:
            current, weights = self.start, sample_weights(self.start, self.start_distance, doubt=5)
        else:
            current, weights = estimate, sample_weights(estimate, signed_distance(estimate > 0.5), doubt=2)
        return [
            self.colors,
            4 * self.start - 2,
            2 * np.tanh(self.start_distance / 10),
            4 * current - 2,
            float(estimate is not None),
            0.6 * self.density.log_ratios(*weights, BANDWIDTHS),
            self.edges,
        ]


class Outline:
    """One view of 8-bit RGB with the rough probabilities in it. `is_box` says that they are only a bounding box."""

    network = "outline"

    def __init__(self, rgb: np.ndarray, rough: np.ndarray, zoom: float, is_box: bool) -> None:
        self.evidence = ColorEvidence(rgb, rough)
        self.rough, self.zoom, self.is_box = rough, zoom, is_box

    def planes(self, estimate: np.ndarray | None) -> list[np.ndarray | float]:
        return [*self.evidence.planes(estimate), float(np.log(max(self.zoom, 0.3))), 2.0 * self.is_box]

    def channels(self, estimate: np.ndarray | None) -> np.ndarray:
        return networks.stack(self.rough.shape, *self.planes(estimate))

    def solve(self) -> np.ndarray:
        """The object's probability. As in the paper, a pass takes its samples from the last, until little changes."""
        previous, estimate = self.rough, networks.fuse(self.network, self.channels(None))
        for _ in range(_MOST_PASSES - 1):
            inside = estimate > 0.5
            if np.count_nonzero(inside != (previous > 0.5)) <= _SETTLED * np.count_nonzero(inside):
                break
            previous, estimate = estimate, networks.fuse(self.network, self.channels(estimate))
        return estimate
