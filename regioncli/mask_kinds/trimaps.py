"""Black, grey and white may be a trimap, or one class inside another. Only the image can tell."""

import cv2
import numpy as np

from regioncli.bands import to_levels
from regioncli.geometry import bounds, resize, widen
from regioncli.mask_kinds.neighbors import adjacent

_LONGEST_SIDE = 512
_FAINTEST_EDGE = 5  # of 255


def is_band(values: np.ndarray, grey: int) -> bool:
    """Whether `grey` parts 0 from 255: it touches both, and they hardly touch each other."""
    sums = np.concatenate([(a[a != b].astype(int) + b[a != b]) for a, b in adjacent(values)])
    outer, inner, direct = (np.count_nonzero(sums == total) for total in (grey, grey + 255, 255))
    return bool(direct < min(outer, inner) / 4)


def band_kind(values: np.ndarray, image: np.ndarray) -> str | None:
    """A trimap if the image changes within the grey band, ids if it does so at the band's rims, else None."""
    outer_rim, within, inner_rim = _band_contrasts(values, image)
    if within > max(1.1 * outer_rim, 1.1 * inner_rim, 0.65 * (outer_rim + inner_rim), _FAINTEST_EDGE):
        return "trimap"
    return "ids" if max(within, _FAINTEST_EDGE) < 0.8 * min(outer_rim, inner_rim) else None


def _band_contrasts(values: np.ndarray, image: np.ndarray) -> list[float]:
    """How much local colours differ from zone to zone: outside, the band's outer half, its inner half, and inside."""
    window = widen(bounds(values != 0), max(values.shape) // 20 + 4, values.shape)
    step = -(-max(values[window].shape) // _LONGEST_SIDE)
    values = values[window][::step, ::step]
    colors = np.atleast_3d(resize(to_levels(image[window])[..., :4], (values.shape[0], values.shape[1])))
    outside, inside = values == 0, values == 255
    band = ~(outside | inside)
    if not (band.any() and outside.any() and inside.any()):
        return [0.0] * 3
    from_outside, from_inside = (
        cv2.distanceTransform((~side).view(np.uint8), cv2.DIST_L2, 3) for side in (outside, inside)
    )
    width = float(np.median((from_outside + from_inside)[band]))
    near = cv2.distanceTransform((~band).view(np.uint8), cv2.DIST_L2, 3) <= max(2, width / 2)
    zones = outside & near, band & (from_outside < from_inside), band & (from_outside >= from_inside), inside & near
    box = (2 * round(width) + 1,) * 2
    weights = [cv2.blur(zone.astype(np.float32), box) for zone in zones]
    known = band & (np.min(weights, axis=0) > 1e-3)
    if not known.any():
        return [0.0] * 3
    means = [
        np.atleast_3d(cv2.blur(colors * zone[..., None].astype(np.float32), box))[known] / weight[known, None]
        for zone, weight in zip(zones, weights, strict=True)
    ]
    return np.linalg.norm(np.diff(means, axis=0), axis=2).mean(axis=1).tolist()
