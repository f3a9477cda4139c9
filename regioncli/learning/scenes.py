"""A labelled image to train on, and the changes of geometry that make more of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from regioncli.geometry import resize


@dataclass(frozen=True)
class Scene:
    """8-bit RGB with float32 maps of 0 to 1: one region's ground truth, the other regions, and a real rough mask.

    `parts` says that the image shows what belongs to the region, as a photograph of an object does. `box_share` of the
    rough masks generated for it are boxes.
    """

    image: np.ndarray
    truth: np.ndarray
    neighbors: np.ndarray | None = None
    rough: np.ndarray | None = None
    parts: bool = False
    box_share: float = 0.04

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> "Scene":
        """With one change of geometry made to the image and to every map."""
        arrays = {name: getattr(self, name) for name in ("image", "truth", "neighbors", "rough")}
        changed = {name: np.ascontiguousarray(change(array)) for name, array in arrays.items() if array is not None}
        return replace(self, **changed)  # type: ignore[arg-type]

    def scaled(self, zoom: float) -> "Scene":
        height, width = (max(8, round(side * zoom)) for side in self.truth.shape)
        return self.mapped(lambda array: resize(array, (height, width)))

    def moved(self, rng: Generator, zoom: float, degrees: float, strain: float = 0.09) -> "Scene":
        height, width = self.truth.shape
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, zoom)
        strains = rng.normal(0, strain, (2, 2))
        matrix[:, :2] += strains
        matrix[:, 2] += rng.normal(0, 0.04, 2) * width - strains @ (width / 2, height / 2)

        def warp(array: np.ndarray) -> np.ndarray:
            method = cv2.INTER_CUBIC if array.ndim == 3 else cv2.INTER_LINEAR
            return cv2.warpAffine(array, matrix, (width, height), flags=method, borderMode=cv2.BORDER_REFLECT)

        return self.mapped(warp)

    def turned(self, rng: Generator, upright: float) -> "Scene":
        """Mirrored half the time and, but for the share `upright`, turned by any number of quarters."""
        step, turns = int(rng.choice([1, -1])), 0 if rng.random() < upright else int(rng.integers(4))
        return self.mapped(lambda array: np.rot90(cv2.flip(array, 1) if step < 0 else array, turns))

    def with_gamma(self, gamma: float) -> "Scene":
        return replace(self, image=cv2.LUT(self.image, (255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)))
