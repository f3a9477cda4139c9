"""Keep an object's course through a meeting with its like, where neither looks nor flow can tell the two apart."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from regioncli.geometry import View, signed_distance
from regioncli.metrics import iou
from regioncli.networks import sigmoid
from regioncli.tracking.guesses import Estimate
from regioncli.tracking.motion import to_frame, translation

_STEADY = 0.78
"""The running IoU, with its own last shape and with the blob of its looks, above which an object is predictable."""
_GROWTH = 1.18
"""Of the area: a steady object whose blob, or whose mask, grows so much has met its like."""
_LEAST_COVER = 0.6
_LONGEST_MEETING = 30
_MOST_STEP = 0.12
"""As a share of the size: how far off its course an object may be moved in a frame."""


@dataclass(frozen=True)
class Momentum:
    """`clear` is the object as last seen alone, and `offset_xy` how far it has come in the `hidden` frames since."""

    clear: Estimate
    velocity_xy: np.ndarray = field(default_factory=lambda: np.zeros(2))
    offset_xy: np.ndarray = field(default_factory=lambda: np.zeros(2))
    steadiness: float = 0.0
    seen: int = 0
    hidden: int = 0

    def after(self, found: Estimate, alike: np.ndarray) -> tuple["Momentum", np.ndarray]:
        """Move on to a frame in which the boolean `alike` marks the object's looks. Also gives the probability."""
        offset_xy, inside = self.offset_xy + self.velocity_xy, found.probability > 0.5
        pieces = cv2.connectedComponents(alike.view(np.uint8))[1]
        if self.steadiness > _STEADY and self.hidden < _LONGEST_MEETING:
            expected = self._shape(found.view, offset_xy)
            blob, area = _piece_under(pieces, expected), np.count_nonzero(expected)
            has_grown = max(np.count_nonzero(blob), np.count_nonzero(inside)) > _GROWTH * area
            if np.count_nonzero(blob & expected) > _LEAST_COVER * area and (has_grown or self._is_overlaid()):
                offset_xy = offset_xy + _step_into(blob, expected) / found.view.zoom
                held = sigmoid(signed_distance(self._shape(found.view, offset_xy)).clip(-9, 1.5))
                return replace(self, offset_xy=offset_xy, hidden=self.hidden + 1), held * np.maximum(
                    found.probability, blob
                )
        if not found.size:
            return self, found.probability
        step_xy, weight = found.centre_xy - self.clear.centre_xy, max(1 / (self.seen + 1), 0.35)
        likeness = min(iou(self._shape(found.view, step_xy), inside), iou(_piece_under(pieces, inside), inside))
        return Momentum(
            Estimate(found.view, found.probability),
            self.velocity_xy + weight * (step_xy - offset_xy) / (self.hidden + 1),
            steadiness=self.steadiness + weight * (likeness - self.steadiness),
            seen=self.seen + 1,
        ), found.probability

    def _shape(self, view: View, offset_xy: np.ndarray) -> np.ndarray:
        return self.clear.placed.along(translation(-offset_xy) @ to_frame(view), view.shape) > 0.5

    def _is_overlaid(self) -> bool:
        """Halfway through a crossing, the two are as small as one."""
        return 0 < self.hidden < 1.5 * self.clear.size / (np.hypot(*self.velocity_xy) + 0.05 * self.clear.size)

    def numbers(self) -> np.ndarray:
        return np.array([*self.velocity_xy, *self.offset_xy, self.steadiness, self.seen, self.hidden])

    @classmethod
    def from_numbers(cls, clear: Estimate, values: np.ndarray) -> "Momentum":
        return cls(clear, values[:2], values[2:4], float(values[4]), int(values[5]), int(values[6]))


def _piece_under(pieces: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The numbered piece that covers most of a boolean mask."""
    return pieces == 1 + np.bincount(pieces[mask], minlength=2)[1:].argmax()


def _step_into(blob: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """A short (x, y) step that brings one boolean mask further within another."""
    outside, size = shape & ~blob, np.sqrt(np.count_nonzero(shape))
    if not outside.any():
        return np.zeros(2)
    depth = signed_distance(blob).clip(-size, 0)
    step = -np.array([(slope * depth)[outside].mean() for slope in np.gradient(depth)[::-1]])
    return step * min(1, _MOST_STEP * size / (np.hypot(*step) + 1e-6))
