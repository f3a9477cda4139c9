"""Reconcile the two results for a frame that lies between two keyframes."""

import numpy as np

from regioncli.results import ObjectState, TrackedFrame

_TRUST_IN_LOST = 0.3
_LEAST_TRUST = 0.01


def blend(forward: TrackedFrame, backward: TrackedFrame, progress: float) -> TrackedFrame:
    """`progress` runs from 0 at the earlier keyframe to 1 at the later, whose tracker knows all the objects.

    Where the two differ, each votes with its keyframe's nearness, its confidence in the object at stake, and its
    certainty of that pixel.
    """
    count = len(backward.objects) + 1
    ahead, behind = _trust(forward, count) * (1 - progress), _trust(backward, count) * progress
    disputed = np.flatnonzero(forward.mask != backward.mask)
    first, second = forward.mask.flat[disputed], backward.mask.flat[disputed]
    first_vote = ahead[np.where(first, first, second)] * np.abs(forward.probability.flat[disputed] - 127.5)
    second_vote = behind[np.where(second, second, first)] * np.abs(backward.probability.flat[disputed] - 127.5)
    won = disputed[first_vote > second_vote]
    mask, probability = backward.mask.copy(), backward.probability.copy()
    mask.flat[won], probability.flat[won] = forward.mask.flat[won], forward.probability.flat[won]

    present = np.bincount(mask[mask > 0], minlength=count) > 0
    share = ahead[1:] / (ahead + behind)[1:]
    objects = []
    for place, late in enumerate(backward.objects):
        early = forward.objects[place] if place < len(forward.objects) else late
        confidence = float(share[place] * early.confidence + (1 - share[place]) * late.confidence)
        objects.append(ObjectState(late.id, not present[late.id], confidence, None))
    return TrackedFrame(mask, tuple(objects), probability)


def _trust(result: TrackedFrame, count: int) -> np.ndarray:
    """By id. A tracker has no say on an object that it was never shown."""
    trust = np.zeros(count)
    for state in result.objects:
        trust[state.id] = _TRUST_IN_LOST if state.lost else max(state.confidence, _LEAST_TRUST)
    return trust
