"""How far a track is to be trusted: a small trained network predicts its IoU from a few figures and their past."""

from dataclasses import dataclass, field

import numpy as np

from regioncli.channels import TRACKER_CHANNELS
from regioncli.geometry import outline_length
from regioncli.networks import Weights, sigmoid
from regioncli.refining.confidence import expected_iou
from regioncli.refining.edges import to_bytes

_TELLING = [
    TRACKER_CHANNELS.index(name)
    for name in (
        "color_keyframe_ratio",
        "texture_keyframe_ratio",
        "texture_keyframe_radius",
        "ratio_near",
        "error_of_flow",
    )
]
_START, _SEARCHED = TRACKER_CHANNELS.index("start"), TRACKER_CHANNELS.index("searched")
_FORGETTING = np.array([0.4, 0.08])


def evidence_for(probability: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """What one view says: the error that the probabilities imply, the change from the start, and the evidence."""
    share, planes = probability[::2, ::2].ravel(), channels[_TELLING, ::2, ::2].reshape(len(_TELLING), -1).clip(-4, 4)
    inside, start = probability > 0.5, channels[_START] > 0
    area = np.count_nonzero(inside) + 1
    errors = 1 - expected_iou(to_bytes(probability)), np.count_nonzero(inside != start) / area
    unclaimed = (planes[1].clip(0) @ (1 - share) + 1) / (planes[1].clip(0) @ share + 1)
    ratios = *np.add(errors, 0.003), unclaimed, outline_length(inside) / np.sqrt(area) / 5 + 0.1
    return np.array([*np.log(ratios), *(planes @ share / (share.sum() + 1e-3)), channels[_SEARCHED, 0, 0]])


@dataclass(frozen=True)
class Doubt:
    """A track's past since its last keyframe: an error once made tends to stay."""

    first_size: float
    frames: int = 0
    recent: np.ndarray = field(default_factory=lambda: np.full(2, 0.03))
    worst: float = 0.0

    def after(self, evidence: np.ndarray) -> "Doubt":
        error = float(np.exp(evidence[0]))
        recent = self.recent + _FORGETTING * (error - self.recent)
        return Doubt(self.first_size, self.frames + 1, recent, max(0.97 * self.worst, error))

    def figures(self, evidence: np.ndarray, size: float) -> np.ndarray:
        """What the network takes. The first is the log-odds of the IoU that the probabilities imply."""
        past = np.log([*self.recent, self.worst, min(self.frames, 25), size / self.first_size, min(size, 150) / 50])
        return np.array([-evidence[0], *evidence[1:], *past], np.float32)

    def as_array(self) -> np.ndarray:
        return np.array([self.first_size, self.frames, *self.recent, self.worst])

    @classmethod
    def from_array(cls, values: np.ndarray) -> "Doubt":
        return cls(float(values[0]), int(values[1]), values[2:4], float(values[4]))


def track_confidence(figures: np.ndarray, weights: Weights) -> float:
    return float(sigmoid(weights.run("track-quality", {"figures": figures[:, None, None]})[0][0])[0, 0])
