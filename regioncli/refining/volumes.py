"""Refining a volume: each plane by itself, and then its neighbours judge what that has changed.

Between close slices an outline's signed distance changes nearly linearly, so the mean of the two neighbours predicts
it, and averaging shrinks the errors of single planes. Between thick slices it is only expected to lie between them.
Where the image itself departs from its neighbours, the object really does too, and the outline stays.

An outline only moves between where it was given and where refining put it. People draw slice by slice, so true masks
are not smooth through depth, and smoothing beyond those bounds makes good ones worse.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, starmap
from typing import Any, TypeVar

import cv2
import numpy as np

from regioncli.bands import fill_no_data
from regioncli.geometry import Window, bounds_of_ids, filled_from_nearest, signed_distance, widen
from regioncli.mask_kinds import distinct
from regioncli.refining.api import refine
from regioncli.results import Refinement

# These were chosen on drawn lumps and touching cells, faint and clear, with slices 1 to 6 pixels apart.
_LOCAL_LIKENESS, _OVERALL_LIKENESS = 0.9, 0.45
"""How far the image may depart from its neighbours, in units of its own spread around the outline: at a pixel, before
the pull fades there, and along the whole outline, before the slices count as too far apart for a mean."""
_REACH = 0.13
"""It also fades for departures beyond this share of the object's size, which are shape and not error."""
_IMAGE_BLUR, _OUTLINE_BLUR = 1.3, 0.7
_MOST_BANDS = 64  # OpenCV blurs only so many at once

Item = TypeVar("Item")


def refine_volume(
    planes: Iterable[tuple[np.ndarray, np.ndarray]],
    *,
    mask_kind: str = "ids",
    ignore: int | None = None,
    **options: Any,
) -> Iterator[Refinement]:
    """Refine the slices of a volume so that they agree with their neighbours.

    Parameters
    ----------
    planes : iterable of (image, mask)
        The slices in order, as `refine` takes them. Three are held at a time.
    mask_kind, ignore, **options
        As for `refine`. The kind is not guessed, since one slice may look unlike another.

    Yields
    ------
    Refinement
        One for each slice, with exactly the ids that it had: a slice that was left empty stays so.
    """

    def refined(image: np.ndarray, mask: np.ndarray) -> _Plane:
        result = refine(image, mask, mask_kind=mask_kind, ignore=ignore, **options)
        void = result.mask == ignore
        ids = filled_from_nearest(result.mask, void) if void.any() else result.mask
        rough = mask if mask_kind == "ids" else mask >= 0.5
        return _Plane(fill_no_data(image), result, ids, bounds_of_ids(ids), void, rough)

    for before, plane, after in with_neighbors(starmap(refined, planes)):
        yield _agreeing(before, plane, after) if before and after else plane.result


def with_neighbors(items: Iterable[Item]) -> Iterator[tuple[Item | None, Item, Item | None]]:
    """Each item between the one before and the one after it."""
    before = item = None
    for after in chain(items, [None]):
        if item is not None:
            yield before, item, after
        before, item = item, after


@dataclass(frozen=True)
class _Plane:
    """`ids` is the refined mask with its void filled in, and `windows` has their bounds. `rough` was given."""

    image: np.ndarray
    result: Refinement
    ids: np.ndarray
    windows: dict[int, Window]
    void: np.ndarray
    rough: np.ndarray


def _agreeing(before: _Plane, plane: _Plane, after: _Plane) -> Refinement:
    ids, given = plane.ids, plane.result.mask
    best, winners, may_clear = np.full(ids.shape, -np.inf, np.float32), ids.copy(), ids == 0
    for number, box in plane.windows.items():
        reach = _REACH * np.sqrt(np.count_nonzero(ids[box] == number)) + 1
        window = widen(box, round(reach) + 3, ids.shape)
        distance = _distance(ids[window] == number)
        # What an object gives up beside another goes to that one, so no gap opens between them.
        may_clear[window] |= (distance > 0) & (_distance(ids[window] != 0) <= distance)
        if number in before.windows and number in after.windows:
            pull = _pull(distance, reach, number, window, (before, plane, after))
            pulled = distance + _doubt(plane, window) * pull
            rough = _distance(plane.rough[window] == number)
            distance = pulled.clip(np.minimum(rough, distance), np.maximum(rough, distance))
        winners[window][distance > best[window]] = number
        np.maximum(best[window], distance, out=best[window])
    winners[may_clear & (best <= 0)] = 0
    kept = plane.void | (given == plane.rough) | np.isin(given, np.setdiff1d(distinct(given), distinct(winners)))
    winners[kept] = given[kept]
    if len(distinct(winners)) < len(distinct(given)):
        return plane.result
    probability = plane.result.probability
    flipped = (winners != 0) != (given != 0)
    return replace(plane.result, mask=winners, probability=np.where(flipped, 255 - probability, probability))


def _doubt(plane: _Plane, window: Window) -> np.ndarray:
    """From 0, where the refiner was sure, to 1. Its probability says nothing of a choice between two objects."""
    between_objects = (plane.ids[window] != 0) & (plane.rough[window] != 0)
    return np.where(between_objects, 1, 1 - np.square(plane.result.probability[window] / np.float32(127.5) - 1))


def _distance(inside: np.ndarray) -> np.ndarray:
    """To the outline that runs between pixels."""
    distance = signed_distance(inside).clip(-sum(inside.shape), sum(inside.shape))
    return distance - np.sign(distance) / 2


def _pull(distance: np.ndarray, reach: float, number: int, window: Window, planes: tuple[_Plane, ...]) -> np.ndarray:
    """How far to move one object's outline outward, at each pixel of `window`."""
    outline = np.abs(distance) < 1.5
    if not outline.any():
        return np.zeros_like(distance)
    first, middle, last = (_blurred(_distance(each.ids[window] == number), _OUTLINE_BLUR) for each in planes)
    # The mean would shrink every round object. So only shape is averaged; of the three sizes, the middle one is taken.
    to_mean = (first + last) / 2 - distance
    to_mean += np.median([(each - middle)[outline].mean() for each in (first, middle, last)]) - to_mean[outline].mean()
    to_median = np.median([first, middle, last], axis=0) - middle

    above, own, below = (np.atleast_3d(_blurred(each.image[window], _IMAGE_BLUR)) for each in planes)
    spread = own[np.abs(distance) < 4].var(axis=0).sum() + np.finfo(np.float32).tiny
    unlike = np.square((above + below) / 2 - own).sum(axis=2) - _noise(planes[1].image[window])
    unlike = unlike.clip(-spread, 99 * spread) / spread
    closeness = np.exp(-max(float(unlike[outline].mean()), 0) / _OVERALL_LIKENESS**2)
    departure = closeness * to_mean + (1 - closeness) * to_median
    return np.exp(-unlike.clip(0) / _LOCAL_LIKENESS**2 - np.square(departure / reach)) * departure


def _noise(image: np.ndarray) -> float:
    """The variance that noise alone gives a blurred plane's departure from the mean of two others."""
    steps = np.abs(np.diff(image[..., :_MOST_BANDS].astype(np.float32), axis=1, prepend=0))
    variances = np.square(np.median(steps, axis=(0, 1)) / 0.954)  # the median step between normal samples
    return float(1.5 * variances.sum() / (4 * np.pi * _IMAGE_BLUR**2))


def _blurred(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(np.atleast_3d(values)[..., :_MOST_BANDS].astype(np.float32), (0, 0), sigma)
