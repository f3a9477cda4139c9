"""The first stage of the refiner with a pretrained embedding as one more source of evidence."""

import numpy as np

from regioncli import networks
from regioncli.density import backbone
from regioncli.density.ratios import NeighborRatio, sure_places
from regioncli.geometry import resize, resize_planes
from regioncli.refining.outline import Outline

_NEIGHBORS = 8
"""More than the tracker's, since the nearest few are a token itself and those beside it."""


class DeepOutline(Outline):
    """`detail` is the same view as `rgb`, at the image's own resolution."""

    network = "outline-deep"

    def __init__(
        self, rgb: np.ndarray, rough: np.ndarray, zoom: float, is_box: bool, detail: np.ndarray, model: str | None
    ) -> None:
        super().__init__(rgb, rough, zoom, is_box)
        self.grid = backbone.embed(detail, backbone.MOST_TOKENS, model)
        self.objectness = networks.run("objectness", np.ascontiguousarray(self.grid.transpose(2, 0, 1)))

    def planes(self, estimate: np.ndarray | None) -> list[np.ndarray | float]:
        """The usual planes; kNN log-ratios; likeness to each class's mean; and how much a token is like any object."""
        share = resize(self.rough if estimate is None else estimate, (self.grid.shape[0], self.grid.shape[1]))
        vectors = self.grid.reshape(share.size, -1)
        inside, outside = (vectors[places] for places in sure_places(share))
        near, far = NeighborRatio(inside, outside, _NEIGHBORS).log_radii(self.grid, floor=0.05)
        like, unlike = (self.grid @ side.mean(axis=0) for side in (inside, outside))
        deep = np.stack([4 * (far - near), 5 * (like - unlike), 5 * like - 2, 0.5 * self.objectness[0]])
        return [*super().planes(estimate), resize_planes(deep, self.rough.shape)]
