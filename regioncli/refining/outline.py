"""The first stage of the adaptive refiner: a U-Net decides, on the working scale, where the outline runs."""

from dataclasses import dataclass

import cv2
import numpy as np

from regioncli import networks
from regioncli.channels import OUTLINE_CHANNELS
from regioncli.density.local import LocalDensity
from regioncli.geometry import resize, resize_planes, signed_distance
from regioncli.refining.colors import Contrast, edge_strength, trunk_features

BANDWIDTHS = (2.0, 4.0, 8.0, np.inf)
"""Spatial bandwidths of the local densities, which are taken at half the working scale."""
_FOCUS = 14
"""Typical colours come from so near the outline."""
_FIRST_DOUBT, _LATER_DOUBT = 5, 2
"""So far from the rough outline, or from a later estimate's, a pixel counts fully as a sample of its side."""
_SETTLED = 0.2
"""No pass follows one that changed less than this share of the object."""
MOST_PASSES = 3


class ColorEvidence:
    """What the colours of a view say, given any estimate of the object. The tracker uses it too."""

    def __init__(self, rgb: np.ndarray, start: np.ndarray) -> None:
        self.colors = Contrast.fit(rgb)(rgb)
        self.edges, self.start = edge_strength(self.colors), start
        self.start_distance = signed_distance(start > 0.5)
        self._half = start.shape[0] // 2, start.shape[1] // 2
        focus = np.abs(self.start_distance[::2, ::2]) < _FOCUS
        self.density = LocalDensity(resize_planes(self.colors, self._half), focus)

    def planes(self, estimate: np.ndarray | None, zoom: float) -> list[np.ndarray | float]:
        """The channels that the outline network and the tracker's share. A first pass has no estimate."""
        if estimate is None:
            current, trust = self.start, self.start_distance / _FIRST_DOUBT
        else:
            current, trust = estimate, signed_distance(estimate > 0.5) / _LATER_DOUBT
        share, trust = resize(current, self._half), 4 * np.clip(np.abs(resize(trust, self._half)), 0.15, 1)
        ratios = self.density.log_ratios(np.square(share) * trust, np.square(1 - share) * trust, BANDWIDTHS)
        return [
            self.colors,
            4 * self.start - 2,
            2 * np.tanh(self.start_distance / 10),
            4 * current - 2,
            float(estimate is not None),
            *(cv2.resize(plane, current.shape[::-1]) for plane in 0.6 * ratios),
            self.edges,
            float(np.log(max(zoom, 0.3))),
        ]


@dataclass(frozen=True)
class Prompt:
    """What was given, as uint8 probabilities: the object's rough mask, which may be only its box, and the others'."""

    rough: np.ndarray
    neighbors: np.ndarray | None = None
    is_box: bool = False

    def __getitem__(self, window: tuple[slice, slice]) -> "Prompt":
        return Prompt(self.rough[window], None if self.neighbors is None else self.neighbors[window], self.is_box)

    def resized(self, shape: tuple[int, int]) -> "Prompt":
        neighbors = None if self.neighbors is None else resize(self.neighbors, shape)
        return Prompt(resize(self.rough, shape), neighbors, self.is_box)


class Outline:
    """One view of 8-bit RGB, `zoom` times the image's scale. `tokens` are the deep features, at stride 8.

    `solve` also leaves the `support` that the image gives the rough outline.
    """

    def __init__(
        self, rgb: np.ndarray, prompt: Prompt, zoom: float, weights: networks.Weights, tokens: np.ndarray | None = None
    ) -> None:
        self.prompt, self.zoom, self.weights = prompt, zoom, weights
        self.rough = prompt.rough * np.float32(1 / 255)
        self.evidence = ColorEvidence(rgb, self.rough)
        self.features = trunk_features(rgb, weights)
        self.network = "outline" if tokens is None else "outline-deep"
        if tokens is not None:
            self.features["tokens"] = tokens

    def inputs(self, estimate: np.ndarray | None) -> networks.Inputs:
        neighbors = 0.0 if self.prompt.neighbors is None else self.prompt.neighbors * np.float32(2 / 255)
        planes = *self.evidence.planes(estimate, self.zoom), 2.0 * self.prompt.is_box, neighbors
        return {"channels": networks.stack(self.rough.shape, *planes), **self.features}

    def estimate(self, inputs: networks.Inputs) -> np.ndarray:
        return networks.sigmoid(self.weights.log_odds(self.network, inputs))

    def solve(self, passes: int = MOST_PASSES) -> np.ndarray:
        """The object's probability. As in the paper, a pass takes its samples from the last, until little changes."""
        inputs = self.inputs(None)
        previous, estimate = self.rough, self.estimate(inputs)
        self.support = _support(inputs["channels"], np.abs(self.evidence.start_distance))
        for _ in range(passes - 1):
            if has_settled(previous, estimate):
                break
            previous, estimate = estimate, self.estimate(self.inputs(estimate))
        return estimate


def has_settled(previous: np.ndarray, estimate: np.ndarray, share: float = _SETTLED) -> bool:
    inside = estimate > 0.5
    return bool(np.count_nonzero(inside != (previous > 0.5)) <= share * np.count_nonzero(inside))


def _support(channels: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """How well the image bears out the rough outline, whatever the network makes of it.

    The strength of the edges on it and beside it, how far the colours of its two sides differ, and the view's hue.
    """
    on, beside = cv2.inRange(distance, 0, 1.5), cv2.inRange(distance, 3, 9)
    edges, ratio, start = (channels[OUTLINE_CHANNELS.index(name)] for name in ("edges", "ratio_near", "start"))
    strengths = [cv2.mean(edges, where)[0] for where in (on, beside)]
    hue = np.abs(channels[1:3, ::4, ::4]).mean()
    return np.array([strengths[0] - strengths[1], strengths[1], cv2.mean(ratio * start, beside)[0], np.log(hue + 0.03)])
