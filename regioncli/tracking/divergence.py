"""How far an object has strayed from its reference, by equation 19 on a few hundred pixels."""

import numpy as np

from regioncli.density import knn
from regioncli.geometry import bounds
from regioncli.tracking.joint_space import JointSpace, spread_pixels

_SAMPLES = 400
# Position counts for less than in the tracker, so that a change of pose does not hide one of colour.
_POSITION_WEIGHT = 0.5


class Appearance:
    """An object's colours, and where each lies from its centroid."""

    def __init__(self, image: np.ndarray, region: np.ndarray) -> None:
        self._space = JointSpace.for_area(int(np.count_nonzero(region)), _POSITION_WEIGHT)
        self._reference = knn.Samples(self._points(image, region, seed=1))

    def divergence(self, image: np.ndarray, region: np.ndarray) -> float:
        return max(0.0, knn.divergence(self._points(image, region, seed=0), self._reference))

    def _points(self, image: np.ndarray, region: np.ndarray, seed: int) -> np.ndarray:
        """Equation 19 needs independent samples: on evenly spread ones it comes out low."""
        window, random = bounds(region), np.random.default_rng(seed)
        pixels = spread_pixels(region[window], 8 * _SAMPLES)
        chosen = pixels[random.permutation(len(pixels))[:_SAMPLES]]
        origins = pixels.mean(axis=0) + random.uniform(-0.5, 0.5, chosen.shape)
        return self._space.points(image[window], chosen, origins, dither=seed / 2)
