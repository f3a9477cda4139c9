"""A clip as keyframes and the gaps between them, each gap tracked from the keyframes at its ends."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import cv2
import numpy as np

from regioncli.bands import as_bands, to_levels, value_range
from regioncli.errors import InputError
from regioncli.geometry import resize
from regioncli.results import ObjectState, TrackedFrame
from regioncli.settings.track import ContourSettings, FollowingSettings
from regioncli.tracking.ahead import map_ahead
from regioncli.tracking.blend import blend
from regioncli.tracking.divergence import Appearance
from regioncli.tracking.slices import ThroughSlices
from regioncli.tracking.spool import turned_around

_HELPING_THREADS = 3

Frame = tuple[int, np.ndarray]
"""A frame's place in its clip, and its pixels. Places may have holes, where frames were unusable."""

Pending = Callable[[], TrackedFrame]
"""The rest of a step, which no later step needs, such as edges at full resolution. Any thread may run it."""


class Tracker(Protocol):
    """Built as `Tracker(reference_image, ids, settings)`, on (height, width, bands) uint8 images and ids from 1 up."""

    def prepare(self, previous_image: np.ndarray | None, image: np.ndarray) -> Any:
        """The part of a step that needs no state, such as flow. It runs ahead, on other threads."""

    def step(self, image: np.ndarray, prepared: Any) -> Pending:
        """Move on to the next frame. Its result has a state for every object shown so far, in order of id."""

    def correct(self, image: np.ndarray, ids: np.ndarray) -> None:
        """Go on from this exact mask, which may bring new objects and leave out hidden ones."""

    def state(self) -> dict[str, np.ndarray]:
        """All that the steps have changed."""

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """Take up a state of a tracker that was built and corrected alike."""


@dataclass(frozen=True)
class Keyframe:
    """A given mask. Its `index` is -1 on an image from elsewhere. `lessons` are shown to its trackers."""

    index: int
    image: np.ndarray
    lessons: tuple[tuple[np.ndarray, np.ndarray], ...]
    result: TrackedFrame
    is_slice: bool = False


class Propagation:
    """One tracker, going one way from a keyframe. `previous` is the frame that it saw last."""

    def __init__(self, key: Keyframe, settings: FollowingSettings | ContourSettings) -> None:
        self.tracker: Tracker
        if isinstance(settings, FollowingSettings):
            from regioncli.tracking.adaptive import AdaptiveTracker

            self.tracker = AdaptiveTracker(*key.lessons[0], settings)
        else:
            from regioncli.tracking.contour import ContourTracker

            self.tracker = ContourTracker(*key.lessons[0], settings)
        for lesson in key.lessons[1:]:
            self.tracker.correct(*lesson)
        if key.is_slice:
            self.tracker = ThroughSlices(self.tracker, key.result.mask)
        self.previous = key.image if key.index >= 0 else None

    def follow(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, TrackedFrame]]:
        return map_ahead(lambda step: (step[0], step[1]()), self.steps(frames), _HELPING_THREADS)

    def steps(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Pending]]:
        """At each yield, the tracker has taken exactly the steps yielded."""

        def pairs(previous: np.ndarray | None) -> Iterator[tuple[np.ndarray | None, Frame]]:
            for frame in frames:
                yield previous, frame
                previous = frame[1]

        def prepare(pair: tuple[np.ndarray | None, Frame]) -> tuple[Frame, Any]:
            previous, frame = pair
            return frame, self.tracker.prepare(previous, frame[1])

        for frame, prepared in map_ahead(prepare, pairs(self.previous), _HELPING_THREADS):
            self.previous = frame[1]
            yield frame, self.tracker.step(frame[1], prepared)


class ClipTracker:
    """What a clip's trackers share: the size, bands and range of values of `sample`, a frame, and the objects so far.

    Trackers see frames as `levels` gives them, and objects numbered from 1; `publish` gives back the users' ids.
    """

    def __init__(self, sample: np.ndarray, settings: FollowingSettings | ContourSettings) -> None:
        sample = as_bands(sample)
        self.settings = settings
        self.shape = (sample.shape[0], sample.shape[1])
        self._bands, self._dtype, self._span = sample.shape[2], sample.dtype, value_range(sample)
        self._ids: list[int] = [0]
        self._id_dtype = np.dtype(bool)
        self._appearances: list[Appearance] = []
        self._introductions: list[tuple[np.ndarray, np.ndarray]] = []
        if isinstance(settings, ContourSettings) and np.shape(settings.start) not in ((), self.shape):
            raise InputError(
                f"the mask to start from is {_size(np.shape(settings.start))}, the frames {_size(self.shape)}"
            )

    def levels(self, image: np.ndarray) -> np.ndarray:
        """A frame as the trackers take it."""
        image = as_bands(image)
        if image.shape[:2] != self.shape:
            raise InputError(f"the frame is {_size(image.shape)}, but the reference frame is {_size(self.shape)}")
        return self._in_common_bands(image)

    def keyframe(self, index: int, image: np.ndarray, mask: np.ndarray, is_slice: bool = False) -> Keyframe:
        """Take in the next keyframe, in order of `index`. `mask` is boolean or ids. A slice is one of a volume."""
        image = as_bands(image)
        if mask.shape != image.shape[:2]:
            raise InputError(f"the mask is {_size(mask.shape)}, but its image is {_size(image.shape)}")
        shown = np.unique(mask[mask != 0]).tolist()
        new = [number for number in shown if number not in self._ids]
        self._ids += new
        self._id_dtype = np.promote_types(self._id_dtype, mask.dtype)
        order = np.argsort(self._ids).astype(np.min_scalar_type(len(self._ids) - 1))
        ids = order[np.searchsorted(np.sort(self._ids), mask)]
        lesson = image, ids = self._fitted(image, ids) if index < 0 else (self.levels(image), ids)
        if new:
            self._introductions.append(lesson)
            regions = [ids == self._ids.index(number) for number in new]
            if not all(region.any() for region in regions):
                raise InputError("an object of the reference vanishes at the size of the frames; draw it larger")
            self._appearances += [Appearance(image, region) for region in regions]
        states = tuple(
            ObjectState(place, number not in shown, 1.0, 0.0 if number in new else None)
            for place, number in enumerate(self._ids[1:], 1)
        )
        lessons = (*self._introductions, *([] if new else [lesson])) if self._introductions else ()
        return Keyframe(
            index, image, lessons, TrackedFrame(ids, states, (ids > 0) * np.uint8(255)), is_slice and index >= 0
        )

    def between(
        self, before: Keyframe | None, after: Keyframe, forward: Iterable[Frame], backward: Iterable[Frame]
    ) -> Iterator[tuple[Frame, TrackedFrame]]:
        """The results, in order, for the frames that lead up to `after`, which the two iterables give both ways."""
        if not after.lessons:
            yield from ((frame, after.result) for frame in forward)
            return
        late = turned_around((frame[0], result) for frame, result in Propagation(after, self.settings).follow(backward))
        early: Iterable[tuple[Frame, TrackedFrame | None]]
        early = (
            Propagation(before, self.settings).follow(forward)
            if before and before.lessons
            else ((f, None) for f in forward)
        )
        for frame, result in early:
            index, other = next(late, (None, after.result))
            if index != frame[0]:
                raise InputError(f"frame {frame[0]} changed while it was being read; run again")
            if before and result:
                other = blend(result, other, (index - before.index) / (after.index - before.index))
            yield frame, other

    def publish(self, image: np.ndarray, result: TrackedFrame) -> TrackedFrame:
        """A result in the users' ids, with each object's divergence from the keyframe that first showed it."""
        objects = []
        for state in result.objects:
            region, divergence = result.mask == state.id, state.divergence
            lost = not region.any()
            if divergence is None and not lost:
                divergence = self._appearances[state.id - 1].divergence(image, region)
            objects.append(ObjectState(int(self._ids[state.id]), lost, float(state.confidence), divergence))
        mask = np.array(self._ids, self._id_dtype).take(result.mask)
        return replace(result, mask=mask, objects=tuple(sorted(objects, key=lambda state: state.id)))

    def _in_common_bands(self, image: np.ndarray) -> np.ndarray:
        levels = to_levels(image, self._span if image.dtype == self._dtype else None)
        if levels.shape[2] == self._bands:
            return levels
        if self._bands == 1:
            return levels[..., :3].mean(axis=2, keepdims=True).astype(np.uint8)
        return levels.take(np.arange(self._bands), axis=2, mode="clip")

    def _fitted(self, image: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A reference from elsewhere at the frames' size. A small cut-out keeps its scale, and lies in the middle."""
        zooms = np.divide(self.shape, ids.shape)
        same_proportions = abs(zooms[0] / zooms[1] - 1) < 0.01
        height, width = self.shape if same_proportions else np.ceil(np.multiply(ids.shape, min(1, *zooms)) - 1e-6)
        size = int(height), int(width)
        image = as_bands(resize(self._in_common_bands(image), size))
        ids = cv2.resize(ids, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        margins = [(spare // 2, spare - spare // 2) for spare in np.subtract(self.shape, size)]
        return np.pad(image, [*margins, (0, 0)], mode="edge"), np.pad(ids, margins)


def _size(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape[1::-1]))
