"""Following through depth. In time an object may hide and come back; in a volume it is of one piece, and ends."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from regioncli.geometry import bounds_of_ids, widen
from regioncli.results import TrackedFrame

_TIP = 1 / 3
"""Of an object's largest section: once it has tapered to this, what grows from there is something else."""
_NEAR = np.ones((5, 5), np.uint8)


class ThroughSlices:
    """A tracker whose objects go on only where they touch their last section. `ids` is the keyframe's map."""

    def __init__(self, tracker: Any, ids: np.ndarray) -> None:
        self._tracker, self.prepare, self.correct = tracker, tracker.prepare, tracker.correct
        self._last, self._largest = ids, np.bincount(ids.ravel())

    def step(self, image: np.ndarray, prepared: Any) -> Callable[[], TrackedFrame]:
        found = self._tracker.step(image, prepared)()
        mask, areas = np.zeros_like(found.mask), np.bincount(self._last.ravel(), minlength=len(self._largest))
        for number, box in bounds_of_ids(found.mask).items():
            if number >= len(areas) or not areas[number]:
                continue
            window = widen(box, len(_NEAR) // 2, mask.shape)
            pieces = cv2.connectedComponents((found.mask[window] == number).view(np.uint8))[1]
            near = cv2.dilate((self._last[window] == number).view(np.uint8), _NEAR).view(bool)
            kept = np.isin(pieces, pieces[near & (pieces > 0)])
            if areas[number] > _TIP * self._largest[number] or np.count_nonzero(kept) <= areas[number]:
                mask[window][kept] = number
        areas = np.bincount(mask.ravel(), minlength=len(self._largest))
        self._last, self._largest = mask, np.maximum(self._largest, areas)
        objects = tuple(replace(state, lost=state.id >= len(areas) or not areas[state.id]) for state in found.objects)
        result = TrackedFrame(mask, objects, np.where(mask == found.mask, found.probability, 0))
        return lambda: result

    def state(self) -> dict[str, np.ndarray]:
        return self._tracker.state() | {"last_section": self._last, "largest_sections": self._largest}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._last, self._largest = state.pop("last_section"), state.pop("largest_sections")
        self._tracker.restore(state)
