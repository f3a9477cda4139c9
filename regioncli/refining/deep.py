"""The deep features as the outline network takes them: one token for each 8 x 8 pixels of the working scale."""

import numpy as np

from regioncli.density import backbone
from regioncli.geometry import Shape, View, shape_of

STRIDE = 8
_FEWEST_TOKENS = 150
_GAIN = 10
"""Brings the unit vectors' numbers to the size of the other inputs."""


class Tokens:
    """The tokens of 8-bit RGB that is about to be scaled to `shape`."""

    def __init__(self, rgb: np.ndarray, shape: Shape, model: str | None, most: int = backbone.MOST_TOKENS) -> None:
        count = min(max(shape[0] * shape[1] / STRIDE**2, _FEWEST_TOKENS), most)
        self._shape, self._grid = rgb.shape[:2], backbone.embed(rgb, backbone.grid_of(shape, count), model)

    def __call__(self, view: View) -> np.ndarray:
        """(384, rows, columns) for a view of the RGB."""
        blends = []
        for side, length, tokens, whole, count in zip(
            view.window, shape_of(view.window), self._grid.shape, self._shape, view.shape, strict=False
        ):
            centres = side.start + (np.arange(count // STRIDE) + 0.5) * STRIDE * length / count
            places = (centres * tokens / whole - 0.5).clip(0, tokens - 1)
            blends.append((1 - np.abs(places[:, None] - np.arange(tokens))).clip(0).astype(np.float32))
        rows = (_GAIN * blends[0] @ self._grid.reshape(len(self._grid), -1)).reshape(-1, *self._grid.shape[1:])
        return np.ascontiguousarray((blends[1] @ rows).transpose(2, 0, 1))
