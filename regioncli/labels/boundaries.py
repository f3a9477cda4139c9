"""Settle the boundaries of merged superpixels. Each is one piece of about one colour, so its mean is evidence too."""

from dataclasses import replace

import numpy as np

from regioncli.labels.colors import PerceptualColors
from regioncli.labels.pieces import areas_of
from regioncli.labels.vote import LocalVote

_PASSES = 7
_COLOR_BANDWIDTH = 8.0
_LIGHTNESS_WEIGHT = 0.5  # shading changes it within an object
_AREA_EXPONENT, _LARGEST_AREA_RATIO = 0.3, 20.0


def settle_boundaries(colors: PerceptualColors, regions: np.ndarray) -> np.ndarray:
    """The vote, leaning to the nearer mean colour and to the smaller region, which has fewer voters."""
    units = colors.units.copy()
    units[0] *= _LIGHTNESS_WEIGHT
    levels, areas = colors.levels.reshape(-1, len(units)), areas_of(regions)
    sums = [areas_of(regions, plane) for plane in np.moveaxis(colors.levels, 2, 0)]
    means = (np.array(sums) / np.maximum(areas, 1)).T.astype(np.float32, order="C")

    def odds(pixels: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        steps = means.take(candidates, axis=0)
        steps -= levels.take(pixels, axis=0)
        own, rival = 1 + np.sqrt(np.square(steps, out=steps) @ units**2)
        ratio = np.divide(*areas.take(candidates), dtype=np.float32)
        return own / rival * ratio.clip(1 / _LARGEST_AREA_RATIO, _LARGEST_AREA_RATIO) ** _AREA_EXPONENT

    vote = LocalVote(replace(colors, units=units), _COLOR_BANDWIDTH)
    return vote.reconnect(vote.settle(regions, _PASSES, odds=odds))
