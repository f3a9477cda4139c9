"""An item's pictures for the review page, as a small script that a page opened from disk is allowed to load.

A view holds `Layers`, the "box" of the image that they show as [left, top, width, height], and its "closeUps".
"""

import json
from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

from regioncli.geometry import Window, bounds, shape_of, widen, within
from regioncli.reports.pictures import Regions, as_rgb, outlines
from regioncli.reports.review.close_ups import close_up_windows
from regioncli.reports.review.layers import Layers, draw_layers, drawn_shape, outline_layer, photograph
from regioncli.reports.review.page import CALL
from regioncli.results import Patch

_MARGIN_SHARE = 0.12
_SMALLEST_MARGIN = 8
_SURROUNDINGS_SHARE = 0.04


def encode_previews(views: Sequence[Layers]) -> bytes:
    """The file of an image: its `view`, or that of each of its objects and then perhaps its `scene`."""
    return CALL + json.dumps(views).encode() + b")"


def view(
    image: np.ndarray,
    before: np.ndarray | None,
    after: np.ndarray,
    truth: np.ndarray | None = None,
    *,
    unknown: np.ndarray | None = None,
    regions: bool = False,
) -> Layers:
    """The part of the image that matters, and close-ups of where the outline changed most.

    Masks are boolean or ids. No error is marked where `unknown` is true. With `regions` the ids mean nothing
    by themselves, and each region stands for the true id that it overlaps most.
    """
    shown = [mask for mask in (before, after, truth) if mask is not None]
    window = _with_margin(bounds(reduce(np.logical_or, shown[1:], shown[0] != 0)), after.shape)
    if before is None:  # a tracked mask may have slipped, so show what lies around it
        window = widen(window, round(_SURROUNDINGS_SHARE * max(after.shape)), after.shape)
    masks = {"before": before, "after": after, "truth": truth, "unknown": unknown}
    return _view(image, window, {name: mask[window] for name, mask in masks.items() if mask is not None}, regions)


def object_view(image: np.ndarray, before: Patch, after: Patch, truth: Patch | None) -> Layers:
    """The `view` of one object, at a cost that follows its size and not the image's."""
    patches = {name: patch for name, patch in (("before", before), ("after", after), ("truth", truth)) if patch}
    windows = [patch.window for patch in patches.values() if patch.values.size] or [after.window]
    rows, columns = (
        slice(min(side.start for side in sides), max(side.stop for side in sides))
        for sides in zip(*windows, strict=True)
    )
    window = _with_margin((rows, columns), image.shape)
    masks = {name: np.zeros(shape_of(window), bool) for name in patches}
    for name, patch in patches.items():
        masks[name][within(patch.window, window)] = patch.values
    return _view(image, window, masks, regions=False)


def object_views(
    image: np.ndarray, before: Sequence[Patch], after: Sequence[Patch], truths: Sequence[Patch | None]
) -> list[Layers]:
    """The view of each object, and of several their `scene`."""
    views = [object_view(image, *patches) for patches in zip(before, after, truths, strict=True)]
    return [*views, scene(image, before, after)] if len(views) > 1 else views


def scene(image: np.ndarray, before: Regions | None, after: Regions) -> Layers:
    """The whole image with the outlines of all its objects."""
    height, width = size = image.shape[:2]
    shape = drawn_shape(size)
    layers = {"scene": True, "box": [0, 0, width, height], "image": photograph(image, shape)}
    for name, regions in (("before", before), ("after", after)):
        if regions is not None:
            lines = cv2.resize(outlines(regions, size).astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA)
            layers[name] = outline_layer(name, lines > 0, filled=False, thin=True)
    return layers


def _view(image: np.ndarray, window: Window, masks: dict[str, np.ndarray], regions: bool) -> Layers:
    """`masks` are already cut to the window."""
    picture = as_rgb(image[window])  # once, so that a close-up has the brightness of the whole

    def drawn(part: Window) -> Layers:
        box = [window[1].start + part[1].start, window[0].start + part[0].start, *shape_of(part)[::-1]]
        return {"box": box, **draw_layers(picture, masks, part, regions)}

    old, new = masks.get("before", masks.get("truth")), masks["after"]
    if regions and old is not None:  # their ids are new, so only the outlines can be compared
        old, new = outlines(old, old.shape), outlines(new, new.shape)
    return drawn(within(window, window)) | {"closeUps": [drawn(part) for part in close_up_windows(old, new)]}


def _with_margin(window: Window, shape: tuple[int, ...]) -> Window:
    """The whole image, for a window of no area."""
    if not all(shape_of(window)):
        return slice(0, shape[0]), slice(0, shape[1])
    return widen(window, max(_SMALLEST_MARGIN, round(_MARGIN_SHARE * max(shape_of(window)))), shape)
