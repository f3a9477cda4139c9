"""Laying a mask over its image: which way up it is, and at what scale."""

from dataclasses import dataclass

import cv2
import numpy as np

from regioncli.bands import to_levels
from regioncli.errors import InputError
from regioncli.files.images import Picture, turn_upright
from regioncli.geometry import resize
from regioncli.mask_kinds import Reading
from regioncli.scaling import letterbox_window, proportional, scale_mask
from regioncli.settings.batch import MaskOptions

_COMPARED_SIDE = 96
_CLEARLY = 1.25  # on 400 photographs with rough masks, the wrong layout never led by 1.2


@dataclass(frozen=True)
class Fitted:
    """A mask's values on its image's grid. `orientation` was applied to them; `note` is for the report."""

    values: np.ndarray
    orientation: int = 1
    note: str = ""


def fit(mask: Reading, image: Picture, options: MaskOptions, may_turn: bool = True) -> Fitted:
    height, width = size = image.pixels.shape[:2]
    orientation, note = 1, ""
    if may_turn and _is_in_stored_order(mask, image):
        orientation, note = image.orientation, ", in stored order"
        mask = Reading(mask.kind, turn_upright(mask.values, orientation))
    if mask.values.shape == size:
        return Fitted(mask.values, orientation, note)
    given = "{1} x {0}".format(*mask.values.shape)
    if not proportional(mask.values.shape, size):
        if options.letterbox:
            mask, note = Reading(mask.kind, _without_padding(mask, image)), f"{note}, padding removed"
        elif not options.stretch:
            raise InputError(
                f"it is {given} but {image.path} is {width} x {height}; check that they belong together, or give "
                "--letterbox if the mask is still padded as the network saw it, or --stretch-mask if it is squeezed"
            )
    return Fitted(scale_mask(mask.values, mask.kind, (height, width)), orientation, f"{note}, scaled from {given}")


def _is_in_stored_order(mask: Reading, image: Picture) -> bool:
    """Whether a mask was drawn on the image as it is stored, not as EXIF turns it. In doubt, it was not."""
    if image.orientation not in range(2, 9):
        return False
    shape, size = mask.values.shape, image.pixels.shape[:2]
    if not proportional(shape[::-1] if image.orientation > 4 else shape, size):
        return False
    return not proportional(shape, size) or _fits_better(turn_upright(mask.ids, image.orientation), mask.ids, image)


def _fits_better(ids: np.ndarray, other: np.ndarray, image: Picture) -> bool:
    """Whether one layout of a mask clearly suits an image better than the other."""
    size = image.pixels.shape[:2]
    height, width = (max(2, round(side * min(1, _COMPARED_SIDE / max(size)))) for side in size)
    colors = np.atleast_3d(resize(to_levels(image.pixels)[..., :3], (height, width)))
    first, second = (_agreement(scale_mask(each, "ids", (height, width)), colors) for each in (ids, other))
    return bool((first > _CLEARLY * second).all())


def _agreement(ids: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """Two measures of how well a small map of ids suits an image, on no fixed scale.

    One is how much a pixel's colour tells about its id; the other, how much the image changes across the outlines.
    """
    ranks = np.unique(ids, return_inverse=True)[1].reshape(ids.shape)
    colors = cv2.normalize(colors, None, 0, 255, cv2.NORM_MINMAX).reshape(colors.shape)
    bins = 6 if colors.shape[2] > 1 else 24
    shades = (colors.astype(int) * bins // 256) @ bins ** np.arange(colors.shape[2])
    joint = np.zeros((ranks.max() + 1, shades.max() + 1))
    np.add.at(joint, (ranks, shades), 1 / ids.size)
    apart = joint.sum(axis=0) * joint.sum(axis=1, keepdims=True)
    information = np.sum(joint[joint > 0] * np.log(joint[joint > 0] / apart[joint > 0]))
    smooth = np.atleast_3d(cv2.GaussianBlur(colors.astype(np.float32), (0, 0), 1.5))
    changes = [np.diff(smooth, axis=axis)[np.diff(ranks, axis=axis) != 0] for axis in (0, 1)]
    return np.array([information, np.linalg.norm(np.concatenate(changes), axis=1).mean() if ranks.any() else 0])


def _without_padding(mask: Reading, image: Picture) -> np.ndarray:
    """The part of a padded mask that shows the image: its middle, as YOLO pads, or its start, as SAM does."""
    ids = mask.ids
    middle, start = (letterbox_window(ids.shape, image.pixels.shape[:2], centred) for centred in (True, False))
    in_middle, at_start = np.count_nonzero(ids[middle]), np.count_nonzero(ids[start])
    is_start = at_start > 1.1 * in_middle or (at_start >= in_middle and _fits_better(ids[start], ids[middle], image))
    return mask.values[start if is_start else middle]
