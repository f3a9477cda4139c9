"""An object on a transparent ground, with soft edges that keep nothing of the old background.

Near the outline a pixel is a blend of object and background. Their colours are taken from the sure pixels close by,
the share of each gives the opacity, and the background's share is then taken out of the colour, as in Forte and
Pitie's "Approximate Fast Foreground Colour Estimation".
"""

from itertools import product

import cv2
import numpy as np

from regioncli.reports.pictures import Regions, as_rgb, flattened

_TILE = 192
_SIDE_PER_BAND_PIXEL = 1200
_NARROWEST_BAND = 2
_REACH_IN_BANDS = 3
_UNSURE_WEIGHT = 1e-3  # where a part is too thin to have sure pixels, its own stand in
_NOISE_VARIANCE = 50.0


def cutout(image: np.ndarray, regions: Regions) -> np.ndarray:
    """(height, width, 4) uint8 with straight alpha, of all that is not 0 in `regions`. Transparent pixels are black."""
    inside = (flattened(regions, image.shape) != 0).view(np.uint8)
    rgb = as_rgb(image)
    picture = cv2.copyTo(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), inside)
    band = max(_NARROWEST_BAND, round(max(inside.shape) / _SIDE_PER_BAND_PIXEL))
    margin = (_REACH_IN_BANDS + 1) * band
    for top, left in product(range(0, inside.shape[0], _TILE), range(0, inside.shape[1], _TILE)):
        up, back = min(top, margin), min(left, margin)
        around = np.s_[top - up : top + _TILE + margin, left - back : left + _TILE + margin]
        if inside[around].min() < inside[around].max():
            matted = _matte(rgb[around], inside[around], band)
            picture[top : top + _TILE, left : left + _TILE] = matted[up : up + _TILE, back : back + _TILE]
    return picture


def _matte(rgb: np.ndarray, inside: np.ndarray, band: int) -> np.ndarray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * band + 1, 2 * band + 1))
    core, ground = cv2.erode(inside, disc), cv2.erode(1 - inside, disc)
    edge = np.nonzero((core | ground) == 0)
    colours = rgb.astype(np.float32)
    moments = np.dstack([colours, np.einsum("ijk,ijk->ij", colours, colours), np.ones(inside.shape, np.float32)])

    def nearby(sure: np.ndarray, side: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = (sure + _UNSURE_WEIGHT * side).astype(np.float32)
        sums = cv2.blur(moments * weights[..., None], (2 * _REACH_IN_BANDS * band + 1,) * 2)[edge]
        means = sums[:, :4] / sums[:, 4:]
        return means[:, :3], np.maximum(means[:, 3] - (means[:, :3] ** 2).sum(axis=1), 0)

    (front, front_variance), (behind, behind_variance) = nearby(core, inside), nearby(ground, 1 - inside)
    seen, apart = colours[edge], front - behind
    contrast = (apart**2).sum(axis=1) + 1e-6
    by_colour = ((seen - behind) * apart).sum(axis=1) / contrast
    # Where the two sides look alike, or are busy, the outline says more than the colours do.
    trust = contrast**2 / (contrast**2 + (front_variance + behind_variance + _NOISE_VARIANCE) ** 2)
    by_outline, room = (cv2.GaussianBlur(inside.astype(np.float32), (0, 0), s * band)[edge] for s in (0.3, 0.6))
    alpha = trust * by_colour + (1 - trust) * by_outline
    alpha = np.clip(alpha, 1 - 4 * (1 - room), np.maximum(4 * room, inside[edge])).clip(0, 1)[:, None]
    clean = front + alpha * (seen - alpha * front - (1 - alpha) * behind)

    matted = cv2.copyTo(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), core)
    pixels = np.rint(np.hstack([clean.clip(0, 255), 255 * alpha]))
    matted[edge] = pixels * (pixels[:, 3:] > 0)
    return matted
