"""Run lengths, and polygons filled by each library's own rule."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

from regioncli.datasets.model import Size
from regioncli.datasets.patches import NOTHING, cropped, nearest
from regioncli.results import Patch

_FARTHEST_IMAGE_SIDES = 10
_ELLIPSE_VERTICES = 180
_MERGED_AT_ONCE = 16


def checked_points(numbers: Any, size: Size, at_least: int = 3) -> np.ndarray:
    """Coordinates as (count, 2) x and y. Rasterisers take time and memory by their magnitude, so that is bounded."""
    flat = np.asarray(numbers, float).ravel()
    if flat.size % 2 or flat.size < 2 * at_least:
        raise ValueError(f"it has {flat.size} coordinates, where {at_least} or more x, y pairs are needed")
    if np.isnan(flat).any():
        raise ValueError("a coordinate is missing or not a number")
    if np.abs(flat).max() > _FARTHEST_IMAGE_SIDES * max(size):
        raise ValueError(f"the coordinate {flat[np.abs(flat).argmax()]:g} is nowhere near the image")
    return flat.reshape(-1, 2)


def box_corners(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)


def ellipse_points(x: float, y: float, across: float, down: float) -> np.ndarray:
    """From its centre and radii."""
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTICES, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)]) * (across, down) + (x, y)


def turned(points: np.ndarray, degrees: float) -> np.ndarray:
    """Clockwise on the screen, about the origin."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return points @ np.array([[cos, sin], [-sin, cos]])


def polygons_to_rle(polygons: Sequence[Any], size: Size) -> dict[str, Any]:
    checked = [checked_points(polygon, size).ravel().tolist() for polygon in polygons]
    rles = coco_mask.frPyObjects(checked, *size)
    while len(rles) > 1:  # merging many at once takes time by the square of their number
        rles = [
            coco_mask.merge(rles[start : start + _MERGED_AT_ONCE]) for start in range(0, len(rles), _MERGED_AT_ONCE)
        ]
    return rles[0]


def fill_polygons(polygons: Sequence[Any], size: Size) -> Patch:
    """To pycocotools, a pixel is inside when its centre is."""
    return columns_to_patch(unpack_counts(polygons_to_rle(polygons, size)["counts"]), size)


def fill_truncated(polygons: Sequence[np.ndarray], size: Size) -> Patch:
    """Ultralytics truncates coordinates to pixel indices, and OpenCV's fill includes the outline."""
    corner = np.concatenate(polygons).min(axis=0).astype(np.int32)
    canvas = np.zeros((size[0] - corner[1], size[1] - corner[0]), np.uint8)
    cv2.fillPoly(canvas, [polygon.astype(np.int32) - corner for polygon in polygons], 1)
    return cropped(canvas, int(corner[1]), int(corner[0]))


def draw_with_pillow(figure: str, points: np.ndarray, size: Size) -> Patch:
    """Pillow truncates coordinates to pixel indices, and a figure includes its outline."""
    points = points.astype(int)
    corner, end = points.min(axis=0).clip(0, size[::-1]), (points.max(axis=0) + 1).clip(0, size[::-1])
    canvas = Image.new("L", tuple(end - corner))
    getattr(ImageDraw.Draw(canvas), figure)((points - corner).ravel().tolist(), outline=1, fill=1)
    return cropped(np.asarray(canvas), int(corner[1]), int(corner[0]))


def unpack_counts(packed: bytes) -> np.ndarray:
    """COCO's compressed run lengths. pycocotools only decodes them to a whole image, and trusts their sum."""
    codes = np.frombuffer(packed, np.uint8).astype(np.int64) - 48
    if not codes.size or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        raise ValueError("its compressed run lengths are damaged")
    last = np.flatnonzero(codes & 32 == 0)
    first = np.r_[0, last[:-1] + 1]
    digits = codes & 31
    digits[last] -= 2 * (digits[last] & 16)  # five bits a character, the last of them signed
    counts = np.add.reduceat(digits << 5 * (np.arange(codes.size) - np.repeat(first, last - first + 1)), first)
    counts[1::2], counts[2::2] = counts[1::2].cumsum(), counts[2::2].cumsum()
    return counts


def checked_counts(counts: Any, pixels: int) -> np.ndarray:
    counts = np.asarray(counts, np.int64)
    if counts.ndim != 1 or counts.sum() != pixels or not 0 <= counts.min() <= counts.max() <= pixels:
        raise ValueError(f"its run lengths add up to {counts.sum()}, not to {pixels} pixels, or one is negative")
    return counts


def expand_runs(counts: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(counts.size) % 2 == 1, counts)


def count_runs(flat: np.ndarray) -> np.ndarray:
    """The lengths of alternating runs, background first."""
    return np.diff(np.r_[0, np.flatnonzero(np.diff(flat, prepend=False)), flat.size])


def columns_to_patch(counts: Any, size: Size, grid: Size | None = None) -> Patch:
    """Decode column-major runs of an image of `size`, skipping the empty columns on either side, onto `grid`."""
    height = size[0]
    counts = checked_counts(counts, height * size[1])
    if grid and grid != size:
        rows, columns = (nearest(*sides) for sides in zip(size, grid, strict=True))
        return cropped(counts.cumsum().searchsorted(columns * height + rows[:, None], "right") % 2 == 1)
    counts = counts[: counts.size // 2 * 2].copy()
    if not counts.size:
        return NOTHING
    left, counts[0] = divmod(int(counts[0]), height)
    return cropped(expand_runs(np.r_[counts, -counts.sum() % height]).reshape(-1, height).T, 0, left)


def patch_to_columns(patch: Patch, size: Size, grid: Size | None = None) -> list[int]:
    """Column-major runs over a whole image of `size`, of a patch that lies on `grid`."""
    row_of, column_of = (nearest(*sides) for sides in zip(grid or size, size, strict=True))
    columns = np.flatnonzero((column_of >= patch.left) & (column_of < patch.window[1].stop))
    across, down = np.nonzero(np.diff(np.pad(patch.values.T, ((0, 0), (1, 1))), axis=1))
    # Each of the image's columns repeats the turns of the patch's column that it shows.
    firsts, ends = (across.searchsorted(column_of[columns] - patch.left, side) for side in ("left", "right"))
    picks = np.repeat(ends - (ends - firsts).cumsum(), ends - firsts) + np.arange((ends - firsts).sum())
    turns = np.repeat(columns * size[0], ends - firsts) + row_of.searchsorted(down + patch.top)[picks]
    turns, repeats = np.unique(turns[turns < size[0] * size[1]], return_counts=True)
    return np.diff(turns[repeats % 2 == 1], prepend=0, append=size[0] * size[1]).tolist()
