"""Between an annotation file's coordinates and its image's pixels, which may differ in scale and orientation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from regioncli.datasets import outlines, patches, rasters
from regioncli.datasets.model import Size
from regioncli.errors import InputError
from regioncli.files.images import Picture, turn_back, turn_upright
from regioncli.files.rasters import check_size, naming
from regioncli.results import Patch
from regioncli.scaling import proportional

_QUARTER_TURNS = (5, 6, 7, 8)


@dataclass(frozen=True)
class _Filled(Patch):
    """Pixels that remember their polygons, so that another format can have the very same vertices."""

    polygons: Sequence[np.ndarray] = ()
    inclusive: bool = False


@dataclass(frozen=True)
class Canvas:
    """A file's coordinates span `size`, and patches lie on `grid`, which is the image as the file sees it.

    `orientation` turns the grid upright. `groups` yields group ids that the page does not use.
    """

    size: Size
    grid: Size
    orientation: int = 1
    tolerance: float | None = None
    groups: Iterator[int] = field(default_factory=lambda: count(1))

    @classmethod
    def fitting(cls, size: Size | None, image: Picture, stretch: bool = False) -> "Canvas":
        """For a file that states `size`: on the upright image, or on the stored one if only that fits."""
        actual = image.pixels.shape[0], image.pixels.shape[1]
        if size is None or size == actual:
            return cls(actual, actual)
        with naming(image.path):
            check_size(*size, 1)
            if proportional(size, actual):
                return cls(size, actual)
            if image.orientation in _QUARTER_TURNS and proportional(size, actual[::-1]):
                return cls(size, actual[::-1], image.orientation)
            if not stretch:
                raise InputError(
                    f"it is {actual[1]} x {actual[0]} but its annotations are for {size[1]} x {size[0]}; "
                    "check that they belong together, or give --stretch-mask"
                )
        return cls(size, actual)

    @property
    def remarks(self) -> str:
        scaled = f", scaled from {self.size[1]} x {self.size[0]}" * (self.size != self.grid)
        return ", in stored order" * (self.orientation != 1) + scaled

    @property
    def zoom(self) -> np.ndarray:
        """Pixels for each of the file's units, in x and y."""
        return np.array([self.grid[1] / self.size[1], self.grid[0] / self.size[0]])

    def fill(self, polygons: Sequence[Any]) -> Patch:
        """By the rule of pycocotools."""
        polygons = [rasters.checked_points(polygon, self.size) * self.zoom for polygon in polygons]
        patch = rasters.fill_polygons(polygons, self.grid)
        return _Filled(patch.top, patch.left, patch.values, polygons)

    def fill_inclusive(self, figure: str, points: np.ndarray) -> Patch:
        """By the rule of Pillow."""
        scaled = points if self.size == self.grid else (points + 0.5) * self.zoom
        return rasters.draw_with_pillow(figure, scaled, self.grid)

    def trace(self, patch: Patch, vertices: int = 0, truncated: bool = False) -> list[np.ndarray]:
        """Polygons for `fill`. `vertices` is the count of the polygon that they replace, if any."""
        if vertices and self.tolerance is None and isinstance(patch, _Filled) and not patch.inclusive:
            return [(polygon / self.zoom).round(4) for polygon in patch.polygons]
        polygons = outlines.trace(patch, self.tolerance, truncated, vertices)
        return polygons if self.size == self.grid else [(polygon / self.zoom).round(3) for polygon in polygons]

    def trace_inclusive(self, patch: Patch, vertices: int = 0) -> list[np.ndarray]:
        """Polygons for `fill_inclusive`."""
        known = isinstance(patch, _Filled) and patch.inclusive and list(patch.polygons)
        polygons = known or outlines.trace_inclusive(patch, self.tolerance, vertices)
        return polygons if self.size == self.grid else [((each + 0.5) / self.zoom - 0.5).round(3) for each in polygons]

    def simplified(self, patch: Patch, vertices: int, inclusive: bool) -> Patch:
        """The pixels of the polygons that `trace`, or else `trace_inclusive`, gives for a patch and will give again."""
        if inclusive:
            polygons = outlines.trace_inclusive(patch, None, vertices)
            filled = patches.union([rasters.draw_with_pillow("polygon", polygon, self.grid) for polygon in polygons])
        else:
            filled = rasters.fill_polygons(polygons := outlines.trace(patch, None, False, vertices), self.grid)
        return _Filled(filled.top, filled.left, filled.values, polygons, inclusive) if filled.values.size else patch

    def to_grid(self, patch: Patch) -> Patch:
        """A bitmap of the file's, in pixels."""
        return patches.resampled(patches.clipped(patch, self.size), self.size, self.grid)

    def from_grid(self, patch: Patch) -> Patch:
        """Undo `to_grid`. A speck that would vanish keeps one pixel."""
        scaled = patches.resampled(patch, self.grid, self.size)
        left, top = (np.array([patch.left, patch.top]) / self.zoom).astype(int).tolist()
        return scaled if scaled.values.size else Patch(top, left, np.ones((1, 1), bool))

    def upright(self, patch: Patch) -> Patch:
        if self.orientation == 1:
            return patch
        return patches.cropped(turn_upright(patches.seen_through(patch, 0, 0, self.grid), self.orientation))

    def stored(self, patch: Patch) -> Patch:
        """Undo `upright`."""
        if self.orientation == 1:
            return patch
        return patches.cropped(turn_back(patches.seen_through(patch, 0, 0, self.grid[::-1]), self.orientation))
