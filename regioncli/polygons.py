"""The pixels whose centres lie inside polygons."""

from collections.abc import Sequence

import numpy as np


def wound_around(rings: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The pixels that closed rings of (x, y) rows go around anticlockwise, as seen on the screen.

    A pixel's centre has whole coordinates. Rings that go the other way are holes.
    """
    (x0, y0), (x1, y1) = np.vstack(rings).T, np.vstack([np.roll(ring, -1, axis=0) for ring in rings]).T
    first, end = np.ceil(np.sort([y0, y1], axis=0)).clip(0, shape[0]).astype(int)
    edges = np.repeat(np.arange(len(first)), end - first)  # once for each row that the edge crosses
    rows = first[edges] + np.arange(len(edges)) - np.searchsorted(edges, edges)
    rises = (y1 - y0)[edges]
    columns = np.ceil(x0[edges] + (rows - y0[edges]) / rises * (x1 - x0)[edges]).clip(0, shape[1]).astype(int)
    crossings = np.zeros((shape[0], shape[1] + 1), np.int8)
    np.add.at(crossings, (rows, columns), np.sign(rises).astype(np.int8))
    return crossings.cumsum(axis=1, dtype=np.int8)[:, :-1] > 0
