"""Outlines drawn on an image, and what all pictures share."""

from collections.abc import Sequence

import cv2
import numpy as np

from regioncli.bands import as_bands, to_levels
from regioncli.results import Patch

Regions = np.ndarray | Sequence[Patch]  # a boolean mask, a map of ids, or objects that may overlap

# Told apart with any kind of colour vision.
BEFORE_RGB = (255, 64, 160)
AFTER_RGB = (255, 235, 0)
_SIDE_PER_LINE_WIDTH = 1000


def as_rgb(image: np.ndarray) -> np.ndarray:
    """A new (height, width, 3) uint8 picture: the first three bands, or the first as grey."""
    bands = as_bands(image)
    if bands.shape[2] >= 3:
        return np.array(to_levels(bands[..., :3]), order="C")
    return np.repeat(to_levels(bands[..., :1]), 3, axis=2)


def outline(ids: np.ndarray) -> np.ndarray:
    """The pixels that touch a lower id: a line of one pixel, on the inside of an object."""
    found = np.zeros(ids.shape, bool)
    for values, marks in ((ids, found), (ids.T, found.T)):
        marks[1:] |= values[1:] > values[:-1]
        marks[:-1] |= values[:-1] > values[1:]
    return found


def overlay(image: np.ndarray, before: Regions | None, after: Regions) -> np.ndarray:
    """The image as RGB, with the old outlines in pink and the new ones in yellow."""
    picture = as_rgb(image)
    width = 1 + round(max(picture.shape) / _SIDE_PER_LINE_WIDTH)
    for regions, colour in ((before, BEFORE_RGB), (after, AFTER_RGB)):
        if regions is not None:
            lines = outlines(regions, picture.shape[:2]).view(np.uint8)
            picture[np.nonzero(cv2.dilate(lines, np.ones((width, width), np.uint8)))] = colour
    return picture


def outlines(regions: Regions, size: tuple[int, ...]) -> np.ndarray:
    """The `outline` of a map, or those of all objects, whole even where they overlap."""
    if isinstance(regions, np.ndarray):
        return outline(regions)
    lines = np.zeros(size, bool)
    for patch in regions:
        lines[patch.window] |= outline(np.pad(patch.values, 1))[1:-1, 1:-1]
    return lines


def flattened(regions: Regions, size: tuple[int, ...]) -> np.ndarray:
    """Regions as one array. Where patches overlap, the highest value counts."""
    if isinstance(regions, np.ndarray):
        return regions
    flat = np.zeros(size[:2], np.uint8)
    for patch in regions:
        np.maximum(flat[patch.window], patch.values, out=flat[patch.window])
    return flat
