"""One picture of the review page: a photograph, and transparent layers to lay over it, as data URLs."""

import base64
import io
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image

from regioncli.geometry import Shape, Window, shape_of
from regioncli.reports.pictures import AFTER_RGB, BEFORE_RGB, as_rgb, outline

Layers = dict[str, Any]

OUTLINE_RGB = {"before": BEFORE_RGB, "after": AFTER_RGB}
SHORTEST_SIDE, LONGEST_SIDE = 480, 1024
_SIDE_PER_LINE_WIDTH = 300
_JPEG_QUALITY = 75
_FILL_OPACITY = 40
_ERRORS_RGBA = ((255, 60, 40, 255), (60, 170, 255, 255), (255, 255, 255, 255))  # extra, missed, another class


def draw_layers(image: np.ndarray, masks: Mapping[str, np.ndarray], window: Window, regions: bool) -> Layers:
    """The layers of a window. `masks` has "after", and may have "before", "truth" and "unknown"."""
    shape = drawn_shape(shape_of(window))
    rows, columns = (
        ((np.arange(count) + 0.5) * side / count).astype(int)
        for side, count in zip(shape_of(window), shape, strict=True)
    )
    small = {name: mask[window].take(rows, 0).take(columns, 1) for name, mask in masks.items()}
    layers = {"image": photograph(image[window], shape)}
    for name in filter(small.__contains__, OUTLINE_RGB):
        lines = outline(small[name])
        layers[name] = outline_layer(name, lines, filled=False if regions else small[name] != 0, thin=regions)
        if "truth" in small:
            errors = _errors(small[name], small["truth"], small.get("unknown"), regions)
            layers[f"{name}Errors"] = _palette_picture(errors, _ERRORS_RGBA)
    return layers


def drawn_shape(shape: Shape) -> Shape:
    """Small windows are drawn larger, so that an outline hides less than a pixel."""
    scale = min(max(*shape, SHORTEST_SIDE), LONGEST_SIDE) / max(shape)
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def photograph(image: np.ndarray, shape: Shape) -> str:
    """The image as a JPEG no larger than `shape`."""
    step = max(1, image.shape[1] // (3 * shape[1]))
    rgb = as_rgb(image[::step, ::step])
    if rgb.shape[0] > shape[0] or rgb.shape[1] > shape[1]:
        rgb = cv2.resize(rgb, shape[::-1], interpolation=cv2.INTER_AREA)
    magnified = {"quality": 90, "subsampling": 0}  # its single pixels will be seen
    options = magnified if max(rgb.shape) < SHORTEST_SIDE / 2 else {"quality": _JPEG_QUALITY}
    return _data_url(Image.fromarray(rgb), "jpeg", **options)


def outline_layer(name: str, lines: np.ndarray, filled: np.ndarray | bool, thin: bool) -> str:
    """Lines in the colour of "before" or "after", wide enough to be seen on a card, over a faint fill."""
    width = round(max(lines.shape) / _SIDE_PER_LINE_WIDTH) - thin
    lines = cv2.dilate(lines.view(np.uint8), np.ones((width, width), np.uint8))
    colour = OUTLINE_RGB[name]
    return _palette_picture(np.maximum(2 * lines, filled), [(*colour, _FILL_OPACITY), (*colour, 255)])


def _errors(result: np.ndarray, truth: np.ndarray, unknown: np.ndarray | None, regions: bool) -> np.ndarray:
    judged = np.ones(truth.shape, bool) if unknown is None else ~unknown
    if regions:
        return 3 * (judged & (_best_match(result, truth) != truth))
    if bool in (result.dtype, truth.dtype):
        result, truth = result != 0, truth != 0
    kinds = np.uint8(3) - np.uint8(2) * (truth == 0) - (result == 0)
    return kinds * (judged & (result != truth))


def _best_match(result: np.ndarray, truth: np.ndarray) -> np.ndarray:
    (ids, ranks), (true_ids, true_ranks) = (np.unique(labels, return_inverse=True) for labels in (result, truth))
    pairs, counts = np.unique(ranks * len(true_ids) + true_ranks, return_counts=True)
    rank, true_rank = np.divmod(pairs[np.argsort(counts, kind="stable")], len(true_ids))
    best = np.zeros(len(ids), int)
    best[rank] = true_rank
    return true_ids[best][ranks]


def _palette_picture(indices: np.ndarray, colours: Sequence[Sequence[int]]) -> str:
    layer = Image.fromarray(indices.astype(np.uint8))
    layer.putpalette([0, 0, 0, 0, *(part for colour in colours for part in colour)], "RGBA")
    return _data_url(layer, "png", compress_level=zlib.Z_BEST_SPEED)


def _data_url(picture: Image.Image, kind: str, **options: Any) -> str:
    picture.save(file := io.BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
