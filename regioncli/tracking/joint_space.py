"""Pixels as points in the joint space of colour and position."""

from dataclasses import dataclass

import numpy as np

_GOLDEN = (5**0.5 - 1) / 2
_MOST_BANDS = 32  # more are averaged with their neighbours, since pykdtree takes at most 127 dimensions
_RGB_TO_YUV = np.array([[0.299, -0.147, 0.615], [0.587, -0.289, -0.515], [0.114, 0.436, -0.100]])


def spread_pixels(region: np.ndarray, count: int) -> np.ndarray:
    """At most `count` pixels of a boolean region, as (x, y) rows: evenly spread, and the same every time."""
    inside = np.flatnonzero(region)
    if len(inside) > count:
        strata = np.arange(count)
        inside = inside[((strata + strata * _GOLDEN % 1) * (len(inside) / count)).astype(np.intp)]
    return np.column_stack(np.divmod(inside, region.shape[1])[::-1])


@dataclass(frozen=True)
class JointSpace:
    """`levels_per_pixel` weighs position against colour; at 0, position is left out."""

    levels_per_pixel: float
    color_space: str = "rgb"

    @classmethod
    def for_area(cls, area: int, position_weight: float = 1.0, color_space: str = "rgb") -> "JointSpace":
        """The space in which every region of `area` pixels has the same extent."""
        return cls(position_weight * 255 / area**0.5, color_space)

    def points(self, image: np.ndarray, pixels: np.ndarray, origin: np.ndarray, dither: float = 0.0) -> np.ndarray:
        """The (x, y) `pixels` of a uint8 image as float32 points, with positions counted from `origin`.

        Each colour moves by less than half a level, as a function of its pixel and `dither`. Equal colours would
        otherwise be at distance 0 from each other, however many or few they are.
        """
        columns, rows = pixels.T
        phases = rows * 0.7548776662 + columns * 0.5698402910 + dither
        colours = image[rows, columns] + (phases[:, None] * np.sqrt(np.arange(image.shape[2]) * 3 + 2)) % 1
        if image.shape[2] > _MOST_BANDS:
            groups = np.array_split(colours, _MOST_BANDS, axis=1)
            colours = np.column_stack([group.mean(axis=1) for group in groups])
        if self.color_space == "yuv" and image.shape[2] == 3:
            colours = colours @ _RGB_TO_YUV
        parts = [colours, (pixels - origin) * self.levels_per_pixel] if self.levels_per_pixel else [colours]
        return np.hstack(parts, dtype=np.float32)
