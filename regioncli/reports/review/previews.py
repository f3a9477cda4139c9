"""An item's pictures for the review page, as a small script that a page opened from disk is allowed to load."""

import base64
import io
import json
import zlib
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import cv2
import numpy as np
from PIL import Image

from regioncli.files.annotations.patches import aligned, seen_through
from regioncli.geometry import bounds, shape_of, widen
from regioncli.reports.pictures import AFTER_RGB, BEFORE_RGB, as_rgb, outline
from regioncli.reports.review.page import CALL
from regioncli.results import Patch

_LONGEST_SIDE = 480
_MARGIN_SHARE = 0.12
_SMALLEST_MARGIN = 8
_JPEG_QUALITY = 72
_FILL_OPACITY = 40
_ERRORS_RGBA = ((255, 60, 40, 255), (60, 170, 255, 255), (255, 255, 255, 255))  # extra, missed, another class


def encode_previews(views: Sequence[Mapping[str, str]]) -> bytes:
    """The file of an item: its `view`, or that of each of its objects."""
    return CALL + json.dumps(views).encode() + b")"


def view(
    image: np.ndarray,
    before: np.ndarray | None,
    after: np.ndarray,
    truth: np.ndarray | None = None,
    *,
    unknown: np.ndarray | None = None,
    regions: bool = False,
) -> dict[str, str]:
    """The part of the image that matters, and transparent layers to lay over it, as data URLs.

    Masks are boolean or ids. No error is marked where `unknown` is true. With `regions` the ids mean nothing
    by themselves, and each region stands for the true id that it overlaps most.
    """
    masks = {"before": before, "after": after, "truth": truth, "unknown": unknown}
    window = _window([mask for mask in (before, after, truth) if mask is not None])
    height, width = after[window].shape
    scale = _LONGEST_SIDE / max(height, width)
    rows, columns = (_samples(side, scale) for side in (height, width))
    small = {name: mask[window].take(rows, 0).take(columns, 1) for name, mask in masks.items() if mask is not None}
    layers = {"image": _photograph(image[window], (len(columns), len(rows)) if scale < 1 else (width, height))}
    for name, colour in (("before", BEFORE_RGB), ("after", AFTER_RGB)):
        if name in small:
            lines = outline(small[name]).view(np.uint8)
            lines = lines if regions else cv2.dilate(lines, np.ones((2, 2), np.uint8))  # it is shown at half size
            filled = (small[name] != 0) & (not regions)
            layers[name] = _layer(np.where(lines, 2, filled), [(*colour, _FILL_OPACITY), (*colour, 255)])
            if truth is not None:
                layers[f"{name}Errors"] = _layer(
                    _errors(small[name], small["truth"], small.get("unknown"), regions), _ERRORS_RGBA
                )
    return layers


def object_view(image: np.ndarray, before: Patch, after: Patch, truth: Patch | None) -> dict[str, str]:
    """The `view` of one object, at a cost that follows its size and not the image's."""
    shapes = aligned([before, after] if truth is None else [before, after, truth])
    window = _with_margin(shapes[0].window, image.shape)
    old, new, *true = (seen_through(patch, window[0].start, window[1].start, shape_of(window)) for patch in shapes)
    return view(image[window], old, new, *true)


def _window(masks: Sequence[np.ndarray]) -> tuple[slice, slice]:
    window = bounds(reduce(np.logical_or, masks[1:], masks[0] != 0))
    return _with_margin(window, masks[0].shape) if any(shape_of(window)) else np.s_[:, :]


def _with_margin(window: tuple[slice, slice], shape: tuple[int, ...]) -> tuple[slice, slice]:
    return widen(window, max(_SMALLEST_MARGIN, round(_MARGIN_SHARE * max(shape_of(window)))), shape)


def _samples(side: int, scale: float) -> np.ndarray:
    count = max(1, round(side * scale))
    return ((np.arange(count) + 0.5) * side / count).astype(int)


def _errors(result: np.ndarray, truth: np.ndarray, unknown: np.ndarray | None, regions: bool) -> np.ndarray:
    judged = np.ones(truth.shape, bool) if unknown is None else ~unknown
    if regions:
        return 3 * (judged & (_best_match(result, truth) != truth))
    if bool in (result.dtype, truth.dtype):
        result, truth = result != 0, truth != 0
    return np.select([~judged | (result == truth), truth == 0, result == 0], [0, 1, 2], 3)


def _best_match(result: np.ndarray, truth: np.ndarray) -> np.ndarray:
    (ids, ranks), (true_ids, true_ranks) = (np.unique(labels, return_inverse=True) for labels in (result, truth))
    pairs, counts = np.unique(ranks * len(true_ids) + true_ranks, return_counts=True)
    rank, true_rank = np.divmod(pairs[np.argsort(counts, kind="stable")], len(true_ids))
    best = np.zeros(len(ids), int)
    best[rank] = true_rank
    return true_ids[best][ranks]


def _photograph(image: np.ndarray, size_wh: tuple[int, int]) -> str:
    step = max(1, image.shape[1] // (3 * size_wh[0]))
    rgb = cv2.resize(as_rgb(image[::step, ::step]), size_wh, interpolation=cv2.INTER_AREA)
    return _data_url(Image.fromarray(rgb), "jpeg", quality=_JPEG_QUALITY)


def _layer(indices: np.ndarray, colours: Sequence[Sequence[int]]) -> str:
    layer = Image.fromarray(indices.astype(np.uint8))
    layer.putpalette([0, 0, 0, 0, *(part for colour in colours for part in colour)], "RGBA")
    return _data_url(layer, "png", compress_level=zlib.Z_BEST_SPEED)


def _data_url(picture: Image.Image, kind: str, **options: Any) -> str:
    picture.save(file := io.BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
