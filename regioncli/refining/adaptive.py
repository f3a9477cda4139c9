"""The adaptive refiner: local densities on each object's own scale, fused by a small network, then exact edges."""

from collections.abc import Iterator
from math import ceil

import cv2
import numpy as np

from regioncli.geometry import Shape, Window, cover, resize, shape_of, widen, within
from regioncli.refining.colors import RgbReading
from regioncli.refining.deep import DeepOutline
from regioncli.refining.edges import sharpen, to_bytes
from regioncli.refining.outline import Outline
from regioncli.refining.scales import MULTIPLE, groups, margin_around, working_view
from regioncli.results import Patch, RefinedObject
from regioncli.settings.adaptive import AdaptiveSettings

_FEWEST_PIXELS = 6
_LONGEST_TILE = 640
_TILE_MARGIN = 3 * MULTIPLE
_DOUBTFUL_SURENESS = 0.42, 0.58


def refine_object(image: np.ndarray, rough: Patch, settings: AdaptiveSettings, is_box: bool = False) -> RefinedObject:
    """Refine one object, given as uint8 probabilities, against an image of (height, width, bands)."""
    window = widen(rough.window, margin_around(rough.values > 127), image.shape)
    given = np.zeros(shape_of(window), np.uint8)
    given[within(rough.window, window)] = rough.values
    probability = refine_probability(image[window], given, settings, is_box)
    confidences = expected_iou(probability), expected_iou(probability, given > 127)
    return RefinedObject(Patch(window[0].start, window[1].start, probability), *confidences)


def refine_probability(
    image: np.ndarray, rough: np.ndarray, settings: AdaptiveSettings, is_box: bool = False
) -> np.ndarray:
    """Refine uint8 probabilities of the image's size. A mask that would vanish comes back as given, but in doubt."""
    inside = rough > 127
    if not inside.any() or (inside.all() and not is_box):
        return rough
    refined = np.zeros_like(rough)
    for window, owned in groups(inside):
        own_rough = rough[window] if owned is None else rough[window] * owned
        own_inside = inside[window] if owned is None else own_rough > 127
        if np.count_nonzero(own_inside) < _FEWEST_PIXELS:
            np.maximum(refined[window], own_rough, out=refined[window])
            continue
        view = working_view(own_inside)
        probability = _refine_view(image[window][view.window], rough[window][view.window], view.shape, settings, is_box)
        np.copyto(refined[window][view.window], probability, where=True if owned is None else owned[view.window])
    return refined if refined.max() > 127 else np.where(inside, np.uint8(128), refined)


def _refine_view(
    image: np.ndarray, rough: np.ndarray, shape: Shape, settings: AdaptiveSettings, is_box: bool
) -> np.ndarray:
    rgb, start = RgbReading.fit(image, rough > 127)(image), resize(rough, shape)
    cores, estimate = _cores(start), start.copy()
    tiles = [widen(core, _TILE_MARGIN, shape) for core in cores]
    for core, tile, outline in zip(cores, tiles, outlines(rgb, start, tiles, settings, is_box), strict=True):
        estimate[core] = to_bytes(outline.solve())[within(core, tile)]
    return _without_doubtful_changes(sharpen(rgb, estimate, rough), rough)


def _without_doubtful_changes(probability: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """When the changes are on the whole near coin tosses, the mask was as good as the image can tell: keep it."""
    changed = np.flatnonzero((probability ^ rough) > 127)
    if not changed.size:
        return probability
    sureness = np.abs(probability.flat[changed] / 127.5 - 1)
    doubtful = changed[sureness < np.interp(sureness.mean(), _DOUBTFUL_SURENESS, (0.9, 0))]
    probability.flat[doubtful] = 255 - probability.flat[doubtful]
    return probability


def outlines(
    rgb: np.ndarray, start: np.ndarray, tiles: list[Window], settings: AdaptiveSettings, is_box: bool
) -> Iterator[Outline]:
    """The first stage for each tile of `start`, which is the uint8 rough mask of `rgb` on the working scale."""
    small_rgb, steps = resize(rgb, (start.shape[0], start.shape[1])), np.divide(rgb.shape[:2], start.shape)
    zoom = float(np.prod(steps) ** -0.5)
    for tile in tiles:
        given = small_rgb[tile], start[tile] * np.float32(1 / 255), zoom, is_box
        if settings.features == "deep":
            sides = (
                slice(int(side.start * step), ceil(side.stop * step)) for side, step in zip(tile, steps, strict=True)
            )
            yield DeepOutline(*given, rgb[tuple(sides)], settings.model)
        else:
            yield Outline(*given)


def _cores(start: np.ndarray) -> list[Window]:
    """The whole view or, where thin or countless pieces make it huge, the parts of it near the outline."""
    if max(start.shape) <= _LONGEST_TILE:
        return [(slice(0, start.shape[0]), slice(0, start.shape[1]))]
    near = cv2.morphologyEx((start > 127).view(np.uint8), cv2.MORPH_GRADIENT, np.ones((25, 25), np.uint8))
    return cover(near.view(bool), MULTIPLE, _LONGEST_TILE, gap=2 * _TILE_MARGIN)


def expected_iou(probability: np.ndarray, mask: np.ndarray | None = None) -> float:
    """The IoU with the truth that uint8 probabilities promise for a boolean mask, by default their own."""
    inside = (probability > 127 if mask is None else mask).view(np.uint8)
    area = cv2.countNonZero(inside)
    shared = cv2.mean(probability, inside)[0] * area / 255
    union = area + cv2.sumElems(probability)[0] / 255 - shared
    return shared / union if union else 1.0
