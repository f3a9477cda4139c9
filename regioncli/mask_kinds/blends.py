"""Finding values that only arise where solid areas were mixed, by blurring or by resizing with interpolation."""

import cv2
import numpy as np

from regioncli.mask_kinds.neighbors import distinct, shrunk

_FEWEST_PIXELS = 12
_MOST_SOLIDS = 32
_MOST_STEPS, _SMALLEST_STEP = 9, 16
_MOST_PIXELS = 1 << 20


def blended_solids(values: np.ndarray, pixels: np.ndarray | None = None) -> np.ndarray | None:
    """The values of a map's solid areas, if all its other values are blends of those; else None.

    `values` is (height, width) of whole numbers. If they number colours, `pixels` has the colours themselves.
    """
    levels = distinct(values)
    if not 4 <= len(levels) <= 1 << 12:
        return None
    rows, columns = shrunk(values)
    rows = rows[max(0, len(rows) - _MOST_PIXELS // len(columns)) // 2 :][: max(3, _MOST_PIXELS // len(columns))]
    ranks = np.searchsorted(levels, values[rows][:, columns]).astype(np.uint16)
    is_inner = cv2.morphologyEx(ranks, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    areas, inner = (np.bincount(part.ravel(), minlength=len(levels)) for part in (ranks, ranks[is_inner]))
    is_solid = (inner > areas / 5) & (inner >= 4)
    is_thin = ~is_solid[ranks]
    solids, blends = int(is_solid.sum()), int(np.sum(~is_solid & (areas > 0)))
    if not 2 <= solids <= min(_MOST_SOLIDS, 2 * blends - 2) or np.count_nonzero(is_thin) < _FEWEST_PIXELS:
        return None
    shades = np.atleast_3d((values if pixels is None else pixels)[rows][:, columns])
    return levels[is_solid] if _on_ramps(shades, is_thin).mean() > 0.75 else None


def blended_steps(values: np.ndarray, levels: np.ndarray) -> np.ndarray | None:
    """Evenly spaced solid greys, if the other `levels` are their blends. Shrinking leaves such classes little room."""
    if not 5 <= len(levels) <= 256 or values.size > _MOST_PIXELS:
        return None
    corner = values[:-1, :-1]
    flat = (corner == values[1:, :-1]) & (corner == values[:-1, 1:]) & (corner == values[1:, 1:])
    solids = np.flatnonzero(np.bincount(corner[flat].astype(np.intp)) >= 2)
    if not 3 <= len(solids) <= len(levels) - 2:
        return None
    steps = (solids[-1] / count for count in range(2, _MOST_STEPS) if solids[-1] >= _SMALLEST_STEP * count)
    if not any(np.abs(solids - np.rint(solids / step) * step).max() < 1 for step in steps):
        return None
    return solids if _on_ramps(values[..., None], ~np.isin(values, solids)).mean() > 0.75 else None


def _on_ramps(shades: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """For each chosen pixel, whether it lies between two opposite neighbours, in all bands, and equals neither."""
    rows, columns = np.nonzero(chosen)
    padded, centre = np.pad(shades, ((1, 1), (1, 1), (0, 0)), mode="edge"), shades[chosen]
    found = np.zeros(len(centre), bool)
    for down, across in ((0, 1), (1, 0), (1, 1), (1, -1)):
        first, last = (padded[rows + 1 + sign * down, columns + 1 + sign * across] for sign in (-1, 1))
        within = (np.minimum(first, last) <= centre) & (centre <= np.maximum(first, last))
        found |= within.all(axis=1) & (centre != first).any(axis=1) & (centre != last).any(axis=1)
    return found
