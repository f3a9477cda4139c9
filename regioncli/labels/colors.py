"""An image's colours on a scale where equal distances look about equally different."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from regioncli.bands import to_levels

_LIGHTNESS_PER_LEVEL = 1 / 2.55
_HUE_GAIN = 3


@dataclass(frozen=True)
class PerceptualColors:
    """Lightness from 0 to 100, then hues on a like scale: (height, width, planes) uint8 `levels` times `units`."""

    levels: np.ndarray
    units: np.ndarray

    def planes(self, rows: slice = slice(None)) -> np.ndarray:
        """Float32 (planes, rows, width)."""
        planes = np.moveaxis(self.levels[rows], 2, 0).astype(np.float32, order="C")
        planes *= self.units[:, None, None]
        return planes

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.levels[..., index] * unit for index, unit in enumerate(self.units))


def perceptual_colors(image: np.ndarray) -> PerceptualColors:
    """CIELAB for three bands. Any other number is turned into its mean and its differences, so that all count."""
    bands = to_levels(image)
    if bands.shape[2] in (2, 4) and np.ptp(bands[..., -1]) == 0:  # an opaque alpha band
        bands = bands[..., :-1]
    count = bands.shape[2]
    units = np.array([_LIGHTNESS_PER_LEVEL, *[1] * (count - 1)], np.float32)
    if count == 3:
        return PerceptualColors(cv2.cvtColor(bands, cv2.COLOR_RGB2Lab), units)
    levels = np.empty(bands.shape, np.uint8)
    cosines = np.cos(np.outer(np.arange(count), np.arange(count) + 0.5) * np.pi / count) / count
    for index, weights in enumerate(cosines.astype(np.float32)):
        plane = np.einsum("b,yxb->yx", weights, bands)
        if index:  # a hue has no zero, and its range is its own
            step = max(float(np.ptp(plane)), 1) / 255
            plane, units[index] = (plane - plane.min()) / step, step * _HUE_GAIN * _LIGHTNESS_PER_LEVEL
        levels[..., index] = np.rint(plane)
    return PerceptualColors(levels, units)
