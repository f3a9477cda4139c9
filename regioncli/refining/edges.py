"""The second stage: carry an outline up to full resolution, deciding a band around it anew on each finer scale."""

import math

import cv2
import numpy as np

from regioncli import networks
from regioncli.channels import EDGE_CHANNELS
from regioncli.geometry import Shape, cover, outline_length, resize, resize_planes, widen, within
from regioncli.refining.colors import Contrast, edge_strength

_LARGEST_STEP = 3.2
_CELL = 8
_SURE = 8
_SIDE = EDGE_CHANNELS.index("side_of_edge")
_PURE = 1.5
"""The value of that channel at the object's local colour."""
UNRELATED = 50.0
"""A disagreement so large that the rough mask is no evidence."""


def to_bytes(probability: np.ndarray) -> np.ndarray:
    """Probabilities as 0 to 255, with 128 and above for more than a half."""
    return cv2.convertScaleAbs(probability, alpha=255)


def in_bytes(mask: np.ndarray) -> np.ndarray:
    """A boolean mask as the probabilities 0 and 255."""
    return mask.view(np.uint8) * np.uint8(255)


def finer_shapes(coarse: Shape, full: Shape) -> list[Shape]:
    """The scales between a working view and full resolution, the latter included."""
    ratio = math.sqrt(full[0] * full[1] / (coarse[0] * coarse[1]))
    steps = max(1, math.ceil(math.log(ratio, _LARGEST_STEP)))
    zooms = [ratio ** (step / steps - 1) for step in range(1, steps + 1)]
    return [(max(1, round(full[0] * zoom)), max(1, round(full[1] * zoom))) for zoom in zooms]


def disagreement(probability: np.ndarray, rough: np.ndarray) -> float:
    """The mean distance, in pixels, between the outlines of two uint8 maps: how little the rough one is trusted."""
    inside = probability > 127
    return np.count_nonzero(inside != (rough > 127)) / (outline_length(inside) + 1)


def edge_channels(colors: np.ndarray, prior: np.ndarray, rough: np.ndarray, step: float, apart: float) -> np.ndarray:
    """`prior` was enlarged by `step`; `apart` is its `disagreement` with `rough`."""
    share, facts = prior * np.float32(1 / 255), (math.log(max(step, 0.5)), math.log(min(apart, UNRELATED) + 0.1))
    masks = 4 * share - 2, rough * np.float32(4 / 255) - 2
    return networks.stack(prior.shape, colors, *masks, *facts, _side_of_edge(colors, share), edge_strength(colors))


def _side_of_edge(colors: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Where each colour lies on the line from the surroundings' local mean (negative) to the object's (positive)."""
    small = share.shape[0] // 2, share.shape[1] // 2
    planes, share_small = resize_planes(colors, small), resize(share, small)
    means = []
    for side in (share_small, 1 - share_small):
        weight = np.square(np.square(side)) + np.float32(1e-4)
        sums = np.stack([cv2.blur(plane, (5, 5)) for plane in (*(planes * weight), weight)])
        means.append(sums[:3] / sums[3])
    axis, middle = means[0] - means[1], (means[0] + means[1]) / 2
    axis *= 2 * _PURE / (np.square(axis).sum(axis=0) + np.float32(0.03))
    shape = share.shape[0], share.shape[1]
    return (resize_planes(axis, shape) * colors).sum(axis=0) - resize((axis * middle).sum(axis=0), shape)


def undecided(prior: np.ndarray) -> np.ndarray:
    return (prior > _SURE) & (prior < 255 - _SURE)


def sharpen(
    rgb: np.ndarray, probability: np.ndarray, rough: np.ndarray | None, weights: networks.Weights
) -> np.ndarray:
    """Bring uint8 probabilities of the working scale to the resolution of `rgb`.

    `rough`, at full resolution, is evidence too: where it was right, its detail comes back.
    """
    full = rgb.shape[0], rgb.shape[1]
    levels = [(rgb, rough)]
    shapes = finer_shapes((probability.shape[0], probability.shape[1]), full)
    for shape in reversed(shapes[:-1]):
        finer_rgb, finer_rough = levels[-1]
        levels.append((resize(finer_rgb, shape), None if finer_rough is None else resize(finer_rough, shape)))
    contrast = Contrast.fit(levels[-1][0])
    for level_rgb, level_rough in reversed(levels):
        probability = _decide_band(level_rgb, contrast, probability, level_rough, weights)
    return probability


def _decide_band(
    rgb: np.ndarray, contrast: Contrast, coarse: np.ndarray, rough: np.ndarray | None, weights: networks.Weights
) -> np.ndarray:
    prior = resize(coarse, (rgb.shape[0], rgb.shape[1]))
    step = math.sqrt(prior.size / coarse.size)
    apart = UNRELATED if rough is None else disagreement(prior, rough)
    decided = prior.copy()
    for core in cover(undecided(prior), _CELL, longest=384, gap=2 * _CELL + 8):
        tile = widen(core, _CELL, prior.shape)
        parts = [pad_to_multiple(array[tile], _CELL) for array in (rgb, prior, prior if rough is None else rough)]
        channels = edge_channels(contrast(parts[0]), parts[1], parts[2], step, apart)
        log_odds = weights.log_odds("edge", {"channels": channels}) + _clean_edge_odds(channels[_SIDE])
        decided[core] = to_bytes(networks.sigmoid(log_odds[within(core, tile)]))
    return decided


def _clean_edge_odds(side: np.ndarray) -> np.ndarray:
    """Log-odds from colour alone, where the pixels around all have one of the two local colours.

    The network has learnt from people's outlines to allow for a pixel of error, which a clean edge does not need.
    """
    side = side.clip(-networks.CHANNEL_LIMIT, networks.CHANNEL_LIMIT)
    mixed = cv2.blur(np.square(np.abs(side) - _PURE), (7, 7))
    return 2.5 * side * np.exp(mixed / -0.35)


def pad_to_multiple(array: np.ndarray, multiple: int) -> np.ndarray:
    below, right = -array.shape[0] % multiple, -array.shape[1] % multiple
    return cv2.copyMakeBorder(array, 0, below, 0, right, cv2.BORDER_REPLICATE) if below or right else array
