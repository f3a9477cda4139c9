"""A user's corrected examples, cut into scenes small enough to keep in memory and to train on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from regioncli.bands import fill_no_data
from regioncli.geometry import View, bounds_of_ids, overlap, painted, resize, shape_of, trimmed, widen
from regioncli.learning.scenes import Scene
from regioncli.metrics import iou
from regioncli.refining.classes import numbered_regions
from regioncli.refining.colors import RgbReading
from regioncli.refining.edges import in_bytes, to_bytes
from regioncli.refining.scales import groups, margin_around, working_view
from regioncli.results import Patch

_FEWEST_PIXELS = 12
_LONGEST_SIDE = 420
_FINEST = 3
"""A scene keeps up to so many times the resolution of the working scale, for the edge network."""
_LEAST_MATCH = 0.15


@dataclass(frozen=True)
class Example:
    """An image of (height, width, bands), its regions' ground truth, and any rough regions: uint8 probabilities."""

    image: np.ndarray
    regions: Sequence[Patch]
    rough: Sequence[Patch] = ()


def regions_of(values: np.ndarray, soft: bool) -> list[Patch]:
    """The one region of probabilities, or each that the refiner would take from a map of ids."""
    if soft:
        return [Patch(0, 0, to_bytes(values))]
    regions = numbered_regions(values)[1]
    return [Patch.at(window, in_bytes(regions[window] == number)) for number, window in bounds_of_ids(regions).items()]


def scenes_of(rng: Generator, example: Example, most: int) -> list[Scene]:
    """Up to `most` scenes, each around one region or, where that is long and thin, a part of it."""
    found = [
        (index, part)
        for index, region in enumerate(example.regions)
        if region.values.max(initial=0) > 127
        for part in groups(region)
    ]
    found = [(index, part) for index, part in found if np.count_nonzero(part.values > 127) >= _FEWEST_PIXELS]
    image, scenes = fill_no_data(example.image), []
    for index, part in (found[place] for place in rng.permutation(len(found))[:most]):
        region, others = example.regions[index], [*example.regions[:index], *example.regions[index + 1 :]]
        rough = _partner(region, example.rough)
        for view in _views(rng, part, image.shape, most // min(len(found), most)):
            truth = painted([region], view.window) > 127
            rgb = resize(RgbReading.fit(image[view.window], truth)(image[view.window]), view.shape)
            maps = (
                in_bytes(truth),
                painted(others, view.window) & ~in_bytes(truth),
                painted([rough] if rough else [], view.window),
            )
            own, neighbors, given = (
                resize(each, view.shape) / np.float32(255) if each.any() else None for each in maps
            )
            if own is not None:
                scenes.append(Scene(rgb.copy(), own, neighbors, given, box_share=0.03))
    return scenes


def _partner(region: Patch, candidates: Sequence[Patch]) -> Patch | None:
    """The rough region that is most like a true one."""

    def likeness(other: Patch) -> float:
        window = widen(region.window, max(region.values.shape) // 2, (1 << 30, 1 << 30))
        return iou(*(painted([each], window) > 127 for each in (region, other)))

    best = max((other for other in candidates if overlap(other.window, region.window)), key=likeness, default=None)
    return best if best and likeness(best) >= _LEAST_MATCH else None


def _views(rng: Generator, region: Patch, shape: tuple[int, ...], most: int) -> Iterator[View]:
    """The whole of a region, or up to `most` parts of it where that would be too large."""
    box = trimmed(region)
    inside = box.values > 127
    window = widen(box.window, 2 * margin_around(inside), shape)
    sides, working_zoom = np.array(shape_of(window)), working_view(painted([region], window) > 127).zoom
    zoom = min(1, _FINEST * working_zoom, max(1.5 * working_zoom, _LONGEST_SIDE / sides.max()))
    reach = round(_LONGEST_SIDE / zoom / 2)
    count = max(min(int(np.maximum(sides / (2.4 * reach), 1).prod() + 0.7), most), 1)
    windows = [window]
    if count > 1 or sides.max() > 3 * reach:
        places = rng.choice(np.argwhere(inside), count) + np.array([box.top, box.left])
        windows = [widen((slice(row, row), slice(column, column)), reach, shape) for row, column in places.tolist()]
    return (View.scaled(each, zoom, 1) for each in windows)
