"""How the light changed between two frames: a step, flicker, bleaching or the camera's exposure."""

from dataclasses import dataclass, field

import cv2
import numpy as np

_PLACES = 4000
_ROUNDS = 2
_LEAST_CHANGE = 0.012
"""Of the scene's contrast. Less than this is the estimate's own noise, which would add up over a clip."""
_LEAST_LIKENESS = 0.8
"""Matched colours that correlate less show another scene, not another light."""
_MOST_GAIN = 4.0


@dataclass(frozen=True)
class Light:
    """Each band of RGB is multiplied by its gain, and its offset added. No change is false."""

    gains: np.ndarray = field(default_factory=lambda: np.ones(3))
    offsets: np.ndarray = field(default_factory=lambda: np.zeros(3))
    changed: bool = False

    def __bool__(self) -> bool:
        return self.changed

    def applied(self, rgb: np.ndarray) -> np.ndarray:
        return cv2.transform(rgb, np.column_stack([np.diag(self.gains), self.offsets])) if self else rgb


def in_like_light(*greys: np.ndarray) -> list[np.ndarray]:
    """Grey frames with the same mean and contrast, and enough of it, for the flow to match them."""
    moments = [[float(each[0, 0]) for each in cv2.meanStdDev(grey)] for grey in greys]
    peak = max(
        (int(grey.max()) - mean) / (deviation + 0.5) for grey, (mean, deviation) in zip(greys, moments, strict=True)
    )
    wanted = max(min(45, 200 / (peak + 1)), moments[0][1])
    level = min(moments[0][0] * wanted / (moments[0][1] + 0.5), 128) if wanted > moments[0][1] else moments[0][0]
    gains = [wanted / (deviation + 0.5) for _, deviation in moments]
    return [
        cv2.addWeighted(grey, gain, grey, 0, level - gain * mean)
        for grey, gain, (mean, _) in zip(greys, gains, moments, strict=True)
    ]


def measure_light(previous: np.ndarray, current: np.ndarray, sources: np.ndarray) -> Light:
    """From two frames of 8-bit RGB, and for each pixel of the later its (x, y) in the earlier."""
    step = max(1, round((current[..., 0].size / _PLACES) ** 0.5))
    places = np.ascontiguousarray(sources[::step, ::step])
    matched = cv2.remap(cv2.blur(previous, (5, 5)), places, None, cv2.INTER_NEAREST)
    seen = np.ascontiguousarray(cv2.blur(current, (5, 5))[::step, ::step])
    before, now = (np.array(each.reshape(-1, 3).T, np.float32, order="C") for each in (matched, seen))
    within = cv2.inRange(places, (0, 0), (current.shape[1] - 1, current.shape[0] - 1)).ravel() > 0
    # A clipped value does not follow the light.
    usable = within & ((np.minimum(before, now) > 0) & (np.maximum(before, now) < 254)).any(axis=0)
    if np.count_nonzero(usable) < 30:
        return Light()
    before, now = before.compress(usable, axis=1), now.compress(usable, axis=1)
    # Sparse bright things are matched less exactly than the dark around them, and still tell the gain.
    slack = 2 + 0.12 * np.abs(now - now.mean(axis=1, keepdims=True)).sum(axis=0)
    gains, offsets = _line(before, now)
    for _ in range(_ROUNDS):
        errors = np.abs(before * gains + offsets - now).sum(axis=0)
        kept = errors <= 4 * np.median(errors) + slack
        gains, offsets = _line(before.compress(kept, axis=1), now.compress(kept, axis=1))
    relit, contrast = before * gains + offsets, float(now.std(axis=1).mean()) + 2
    left, without = (np.abs(guess - now).mean(axis=0) for guess in (relit, before))
    is_same_scene = left[kept].mean() < (1 - _LEAST_LIKENESS) * 2 * contrast
    is_worth_it = np.abs(relit - before).mean() > _LEAST_CHANGE * contrast and left.mean() < 0.9 * without.mean()
    return Light(gains.ravel(), offsets.ravel(), True) if is_same_scene and is_worth_it else Light()


def _line(before: np.ndarray, now: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Matches the means and deviations of (bands, pixels), which treats both frames' noise alike.

    A flat band only moves.
    """
    gains = np.sqrt((now.var(axis=1) + 1) / (before.var(axis=1) + 1)).clip(1 / _MOST_GAIN, _MOST_GAIN)
    return gains[:, None], (now.mean(axis=1) - gains * before.mean(axis=1))[:, None]
