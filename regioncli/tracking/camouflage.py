"""Objects that look like their surroundings. Looks cannot say that a part is hidden, so motion and shape carry them."""

import cv2
import numpy as np

from regioncli import networks
from regioncli.channels import OUTLINE_CHANNELS
from regioncli.geometry import signed_distance
from regioncli.refining.outline import ColorEvidence
from regioncli.tracking.guesses import Estimate

_SEPARATIONS = 0.5, 0.9
"""How far the local densities tell object from surroundings, of 2: full camouflage, and none."""
_STANDING_OUT = 0.8, 1.1
"""More is asked of a tracked mask, which tends to part colours better than a true one."""
_PULL, _SLACK = 4.5, 0.15
"""The log-odds for the carried shape, which set in over this share of the object's size."""
_SMOOTHING = 0.03
_AREA_CHANGE = 0.04
"""In a frame."""
_RETURN = 0.5
_STILL_SHARE = 0.5
_MOST_BIAS = 4.0


def camouflage(rgb: np.ndarray, probability: np.ndarray) -> float:
    """From 0 to 1, for a keyframe's view."""
    channels = networks.stack(probability.shape, *ColorEvidence(rgb, probability).planes(None, 1))
    return float(np.interp(_separation(channels, probability), _SEPARATIONS, (1, 0)))


def still_camouflaged(channels: np.ndarray, probability: np.ndarray) -> float:
    """From 1 to 0, as an object moves onto a ground against which it stands out."""
    return float(np.interp(_separation(channels, probability), _STANDING_OUT, (1, 0)))


def _separation(channels: np.ndarray, probability: np.ndarray) -> float:
    votes = np.tanh(channels[OUTLINE_CHANNELS.index("ratio_far")])
    return float(np.subtract(*((votes * side).sum() / (side.sum() + 1e-3) for side in (probability, 1 - probability))))


def keep_shape(
    found: np.ndarray, still: np.ndarray, carried: Estimate, usual_size: float, strength: float
) -> np.ndarray:
    """The log-odds that the tracker `found`, drawn toward the smooth shape of `carried` and the usual area.

    `still` are the log-odds that the refiner gives the carried shape in this frame alone.
    """
    size = carried.size * carried.view.zoom
    shape = np.tanh(signed_distance(carried.probability > 0.5) / np.float32(_SLACK * size))
    log_odds = found.clip(-6, 6)
    log_odds += np.float32(strength) * (_STILL_SHARE * (still.clip(-6, 6) - log_odds) + _PULL * shape)
    log_odds = cv2.GaussianBlur(log_odds, (0, 0), max(strength * _SMOOTHING * size, 0.3))
    # At the end of its view, which is the frame's, an object may be leaving or coming in.
    inside = carried.probability > 0.5
    is_cut = inside[[0, -1]].any() or inside[:, [0, -1]].any()
    area = size**2 * (usual_size / carried.size) ** (_RETURN / (1 + 2 * is_cut))
    shares = 1 - np.clip(area / found.size * (1 + np.array([-1, 1]) * _AREA_CHANGE / strength), 0, 1)
    highest, lowest = np.quantile(log_odds[::2, ::2], shares)
    threshold = np.clip(np.clip(0, lowest, highest), -_MOST_BIAS * strength, _MOST_BIAS * strength)
    return (log_odds - np.float32(threshold)) * np.float32(1 + strength)
