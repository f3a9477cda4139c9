"""Follow regions through frames."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import Any

import numpy as np

from regioncli.errors import InputError, UsageError
from regioncli.mask_kinds import interpret
from regioncli.results import TrackedFrame
from regioncli.settings import choose
from regioncli.settings.track import METHODS
from regioncli.tracking.propagation import ClipTracker, Frame, Propagation
from regioncli.tracking.spool import Spool


def track_roi(
    frames: Iterable[np.ndarray],
    mask: np.ndarray | Mapping[int, np.ndarray],
    *,
    method: str = "adaptive",
    reference: int | np.ndarray | None = None,
    mask_kind: str = "auto",
    slices: bool = False,
    **options: Any,
) -> Iterator[TrackedFrame]:
    """Yield a result for each frame, in order, the reference's too.

    `frames` are (height, width[, bands]) arrays of one size and any numeric type, read a few ahead of the results.
    `mask` is boolean, ids (0 is background) or probabilities, told apart as in `refine` unless `mask_kind` says. It
    belongs to `reference`: the index of a frame (by default the first), or an image from elsewhere. A mapping from
    frame indices to masks gives keyframes, each kept exactly. Frames before a keyframe are tracked backward too;
    unless `frames` is a sequence, they wait in a temporary file. `slices` says that they are those of a volume.
    `options` are the fields of `regioncli.settings.track.METHODS[method]`.
    """
    settings = choose(METHODS, method, options)
    index, elsewhere = (reference or 0, None) if isinstance(reference, int | np.integer | None) else (0, reference)
    if isinstance(mask, Mapping) and reference is not None:
        raise UsageError("keyframes name their own frames; leave out the reference")
    given = mask if isinstance(mask, Mapping) else {int(index): mask}
    if min(given, default=0) < 0:
        raise UsageError(f"there is no frame {min(given)}; frames count from 0")
    masks = {index if elsewhere is None else -1: _regions(given[index], mask_kind) for index in sorted(given)}
    if not any(regions.any() for regions in masks.values()):
        raise InputError("the reference mask is empty; mark the region to follow")
    return _track(frames, masks, elsewhere, settings, slices)


def _regions(mask: np.ndarray, kind: str) -> np.ndarray:
    mask = np.asarray(mask)
    if mask.ndim != 2 or not mask.size or mask.dtype.kind not in "buif":
        raise InputError(f"the mask is {mask.dtype} of shape {mask.shape}; give numbers of shape (height, width)")
    reading = interpret(mask, kind)
    return reading.ids != 0 if reading.soft else reading.values


def _track(
    frames: Iterable[np.ndarray],
    masks: dict[int, np.ndarray],
    elsewhere: np.ndarray | None,
    settings: Any,
    slices: bool,
) -> Iterator[TrackedFrame]:
    # Copies, because a camera or a decoder may fill one buffer again and again.
    stream: Iterator[Frame] = enumerate(map(np.array, frames))
    clip_tracker = before = None
    for index, mask in masks.items():
        gap = range(before.index + 1 if before else 0, index)
        with _set_aside(frames, stream, gap) as image_at:
            if (frame := next(stream, None)) is None:
                raise InputError(f"the frames end before frame {max(index, 0)}, counting from 0, where the mask is")
            clip_tracker = clip_tracker or ClipTracker(frame[1], settings)
            key = clip_tracker.keyframe(index, frame[1] if elsewhere is None else elsewhere, mask, slices)
            forward, backward = (
                _in_levels(clip_tracker, zip(run, map(image_at, run), strict=True)) for run in (gap, gap[::-1])
            )
            for (_, image), result in clip_tracker.between(before, key, forward, backward) if gap else ():
                yield clip_tracker.publish(image, result)
        if elsewhere is None:
            yield clip_tracker.publish(key.image, key.result)
        else:
            stream = chain([frame], stream)
        before = key
    assert clip_tracker and before
    for (_, image), result in Propagation(before, settings).follow(_in_levels(clip_tracker, stream)):
        yield clip_tracker.publish(image, result)


def _in_levels(clip_tracker: ClipTracker, frames: Iterable[Frame]) -> Iterator[Frame]:
    return ((index, clip_tracker.levels(image)) for index, image in frames)


@contextmanager
def _set_aside(frames: Any, stream: Iterator[Frame], gap: range) -> Iterator[Callable[[int], np.ndarray]]:
    """Move `stream` past the frames of `gap`, and give a function that fetches any of them again."""
    passing = islice(stream, len(gap))
    if not gap or isinstance(frames, Sequence | np.ndarray):
        deque(passing, maxlen=0)
        yield lambda index: frames[index]
        return
    with closing(Spool(compress=False)) as spool:
        for _, image in passing:
            spool.append(image)
        yield lambda index: spool[index - gap.start][0]
