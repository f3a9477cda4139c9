"""`regioncli.refine`."""

from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regioncli.api.class_scores import best_classes, classes_first, second_class_probability
from regioncli.api.inputs import (
    ChannelAxis,
    Letterbox,
    Placement,
    are_logits,
    as_array,
    as_image,
    as_volume,
    only_plane,
    sigmoid,
)
from regioncli.api.messages import in_python_terms
from regioncli.errors import UsageError
from regioncli.mask_kinds import interpret
from regioncli.refining import api as refining
from regioncli.refining.volumes import refine_volume
from regioncli.results import Refinement


@in_python_terms()
def refine(
    image: ArrayLike,
    mask: ArrayLike,
    *,
    channel_axis: ChannelAxis = "auto",
    class_axis: int | None = None,
    stretch_mask: bool = False,
    letterbox: Letterbox = False,
    mask_kind: str = "auto",
    ignore: int | None = None,
    method: str = "adaptive",
    **options: Any,
) -> Refinement:
    """Turn a rough mask, or a network's scores, into a precise mask at the image's size.

    Parameters
    ----------
    image : (H, W[, C]) array, tensor or PIL image
        Of any numeric type and range. Three channels are read as RGB. With `channel_axis` given, it may be a volume
        (Z, H, W[, C]) with a mask of (Z, H, W), whose slices are then made to agree.
    mask : (h, w) or (classes, h, w) array, tensor or PIL image
        Booleans, ids with 0 for the background, probabilities, logits or a trimap; or the probabilities or logits of
        each class. It is scaled to the image, whose proportions it must have. A batch axis of length 1 is dropped.
    channel_axis : int, None or "auto"
        The image's axis of channels, or None for grey. "auto" takes the last, unless only the first is 4 or shorter.
    class_axis : int, optional
        The scores' axis of classes. It is needed only where the shapes leave a doubt.
    stretch_mask : bool
        The model stretched the image to other proportions: stretch the mask back.
    letterbox : bool or "top-left"
        The model padded the image on both sides, or kept it in the top left corner: cut the padding off the mask.
    mask_kind : {"auto", "ids", "probabilities", "trimap"}
        What a mask of one plane holds.
    ignore : int, optional
        An id that neither grows nor shrinks, such as 255 in PASCAL VOC.
    method : {"adaptive", "kde", "gmm", "snakes"}
        The trained refiner, the rule of [1]_, or one of that paper's two rivals.
    **options
        The method's options, named as on the command line, such as ``features="deep"`` or ``spatial_bandwidth=24``.

    Returns
    -------
    Refinement
        ``mask`` is (H, W): of the dtype and ids given, boolean for probabilities, logits and trimaps, and the index of
        the class for scores. ``confidence`` is the IoU with the ground truth that the method expects, and
        ``given_confidence`` that of the mask as given. ``probability`` is (H, W) uint8. Empty, full and one-pixel
        masks come back as they are.

    Raises
    ------
    regioncli.errors.InputError
        If an array cannot be used, or could be read in two ways.
    regioncli.errors.UsageError
        If an option is unknown, out of range or not used by the method.

    References
    ----------
    .. [1] H. Takeshima, T. Ida and T. Kaneko, 2007. docs/papers.md follows it equation by equation.

    Examples
    --------
    >>> image = np.zeros((96, 96), np.uint8)
    >>> image[30:70, 26:66] = 200
    >>> coarse = np.zeros((12, 12), bool)
    >>> coarse[4:9, 3:8] = True
    >>> result = refine(image, coarse)
    >>> result.mask.shape, bool(np.mean(result.mask == (image > 0)) > 0.995)
    ((96, 96), True)
    """
    given = as_array(mask, "mask")
    if (slices := as_volume(image, channel_axis, given.shape)) is not None:
        if stretch_mask or letterbox or class_axis is not None:
            raise UsageError(
                "a volume's mask has the volume's own shape; leave out stretch_mask, letterbox, class_axis"
            )
        return _refine_slices(slices, given, mask_kind, ignore, method=method, **options)
    image = as_image(image, channel_axis, given.shape)
    placement = Placement(image.shape, stretch_mask, letterbox)
    plane = only_plane(given) if class_axis is None else None
    if plane is None:
        if mask_kind not in ("auto", "probabilities"):
            raise UsageError(f"mask_kind is {mask_kind!r}, which is for one plane; the mask has shape {given.shape}")
        scores = classes_first(given, class_axis, placement)
        soft = len(scores) == 2 and ignore is None
        rough = second_class_probability(scores, placement) if soft else best_classes(scores, placement)
        mask_kind, dtype = "probabilities" if soft else "ids", np.min_scalar_type(len(scores) - 1)
    elif plane.shape == placement.size and not are_logits(plane):
        rough, dtype = plane, None
    else:
        reading = placement.mask(plane, "ids" if ignore is not None and mask_kind == "auto" else mask_kind, image)
        rough = reading.values
        mask_kind, dtype = (reading.kind, None) if reading.soft else ("ids", plane.dtype)
    result = refining.refine(image, rough, method=method, mask_kind=mask_kind, ignore=ignore, **options)
    return result if dtype is None else replace(result, mask=result.mask.astype(dtype, copy=False))


def _refine_slices(image: np.ndarray, mask: np.ndarray, kind: str, ignore: int | None, **options: Any) -> Refinement:
    rows = mask.reshape(-1, mask.shape[-1])
    rows = sigmoid(rows) if kind in ("auto", "probabilities") and are_logits(rows) else rows
    reading = interpret(rows, "ids" if ignore is not None and kind == "auto" else kind)
    slices = zip(image, reading.values.reshape(mask.shape), strict=True)
    results = list(refine_volume(slices, mask_kind=reading.kind if reading.soft else "ids", ignore=ignore, **options))
    drawn = [result for result in results if result.mask.any()] or results
    return Refinement(
        np.array([result.mask for result in results], bool if reading.soft else mask.dtype),
        fmean(result.confidence for result in drawn),
        np.array([result.probability for result in results]),
        fmean(result.given_confidence for result in drawn),
    )
