"""`regioncli.refine_objects`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regioncli.api.inputs import ChannelAxis, Letterbox, Placement, are_logits, as_array, as_image, as_plane
from regioncli.api.messages import in_python_terms
from regioncli.errors import InputError, UsageError
from regioncli.geometry import Shape, bounds
from regioncli.refining.api import refine_patches
from regioncli.results import Patch, RefinedObject

_NOTHING = RefinedObject(Patch(0, 0, np.zeros((1, 1), np.uint8)), 0.0, 0.0)


@dataclass(frozen=True)
class ObjectMask:
    """One refined object, which `np.asarray` reads as its mask. Only its surroundings are kept in memory."""

    refined: RefinedObject = field(repr=False)
    shape: Shape

    @property
    def mask(self) -> np.ndarray:
        """(H, W) bool, made on each use."""
        return self._placed(self.refined.probability.values > 127)

    @property
    def probability(self) -> np.ndarray:
        """(H, W) uint8, made on each use: 255 times the chance that a pixel is the object's."""
        return self._placed(self.refined.probability.values)

    @property
    def confidence(self) -> float:
        """The IoU with the ground truth that the method expects."""
        return self.refined.confidence

    @property
    def given_confidence(self) -> float:
        """The same for the mask or box as it was given."""
        return self.refined.given_confidence

    @property
    def box(self) -> tuple[int, int, int, int] | None:
        """The mask's left, top, right and bottom edge, or None if it is empty."""
        patch = self.refined.probability
        rows, columns = bounds(patch.values > 127)
        box = patch.left + columns.start, patch.top + rows.start, patch.left + columns.stop, patch.top + rows.stop
        return box if rows.stop else None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.mask, dtype)

    def _placed(self, values: np.ndarray) -> np.ndarray:
        whole = np.zeros(self.shape, values.dtype)
        whole[self.refined.probability.window] = values
        return whole


@in_python_terms()
def refine_objects(
    image: ArrayLike,
    masks: ArrayLike | Iterable[ArrayLike] | None = None,
    *,
    boxes: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    stretch_mask: bool = False,
    letterbox: Letterbox = False,
    method: str = "adaptive",
    **options: Any,
) -> list[ObjectMask]:
    """Refine the objects of one image, given as masks or as boxes, into one mask each. They may overlap.

    Parameters
    ----------
    image : (H, W[, C]) array, tensor or PIL image
        Of any numeric type and range. Three channels are read as RGB.
    masks : (N, h, w) array or tensor, or an iterable of (h, w)
        For each object booleans, zeros and one other value, probabilities or logits. They are scaled to the image.
        (N, 1, h, w) is taken too, and (N, 4) as `boxes`.
    boxes : (N, 4) array, tensor or list
        In place of `masks`: each object's left, top, right and bottom edge (xyxy), in the image's pixels.
    channel_axis, stretch_mask, letterbox, method, **options
        As in `refine`.

    Returns
    -------
    list of ObjectMask
        One for each object, in order, with a boolean (H, W) ``mask``, its ``box``, ``confidence`` and ``probability``.
        ``np.asarray`` turns the list into an (N, H, W) array. An empty mask, or a box without a pixel of the image,
        gives an empty mask of confidence 0.

    Raises
    ------
    regioncli.errors.InputError, regioncli.errors.UsageError
        As in `refine`.

    Examples
    --------
    >>> image = np.zeros((96, 160), np.uint8)
    >>> image[30:70, 20:60] = image[20:80, 100:140] = 200
    >>> objects = refine_objects(image, boxes=[(18, 28, 62, 72), (98, 18, 142, 82)])
    >>> np.asarray(objects).shape
    (2, 96, 160)
    """
    image = as_image(image, channel_axis)
    if (masks is None) == (boxes is None):
        raise UsageError("give either masks or boxes; where a model found nothing, that is an empty list")
    placement = Placement(image.shape, stretch_mask, letterbox)
    rows: Any = masks if boxes is None else boxes
    if hasattr(rows, "__array__") or hasattr(rows, "__array_interface__"):
        rows = as_array(rows, "masks" if boxes is None else "boxes")
    patches, are_boxes = [], []
    for index, row in enumerate(rows):
        values = as_array(row, f"object at index {index}")
        is_box = boxes is not None or values.ndim < 2
        if is_box and (stretch_mask or letterbox):
            raise UsageError("stretch_mask and letterbox are for masks; give boxes in the image's own pixels")
        try:
            patches.append(_box_patch(values, placement.size) if is_box else _mask_patch(values, placement))
        except InputError as error:
            raise InputError(f"object at index {index}: {error}") from None
        are_boxes.append(is_box)
    present = [index for index, patch in enumerate(patches) if patch.values.size]
    refined = refine_patches(
        image, [patches[i] for i in present], boxes=[are_boxes[i] for i in present], method=method, **options
    )
    by_index = dict(zip(present, refined, strict=True))
    return [ObjectMask(by_index.get(index, _NOTHING), placement.size) for index in range(len(patches))]


def _mask_patch(values: np.ndarray, placement: Placement) -> Patch:
    plane = as_plane(values, "mask")
    if are_logits(plane) or (plane.dtype.kind == "f" and -np.inf < plane.min() < -1):
        inside = placement.scores(plane) > 0
    else:
        reading = placement.mask(plane, "auto")
        inside = reading.ids != 0
        if reading.kind == "ids" and np.ptp(reading.values[inside]):
            raise InputError("the mask holds several ids; give a label map to refine, or one mask for each object")
    rows, columns = bounds(np.ascontiguousarray(inside))
    return Patch(rows.start, columns.start, inside[rows, columns].copy())


def _box_patch(box: np.ndarray, size: Shape) -> Patch:
    if box.shape != (4,):
        raise InputError(
            f"it has shape {box.shape}; give a list of masks, or of boxes of four numbers (left, top, right, bottom)"
        )
    if not np.isfinite(box).all() or (box[2:] < box[:2]).any():
        raise InputError(f"the box is {box.tolist()}; give left, top, right and bottom (xyxy), not a width and height")
    if box.max() < 1.5 and (box[2:] > box[:2]).all() and box.dtype.kind == "f":
        raise InputError(f"the box is {box.tolist()}, which looks like fractions of the image; give pixels")
    left, top, right, bottom = np.floor(box + 0.5).clip(0, 2 * size[::-1]).astype(int).tolist()
    return Patch(top, left, np.ones((bottom - top, right - left), bool))
