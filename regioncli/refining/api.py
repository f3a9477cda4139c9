"""`regioncli.refine`: the one way in to every refining method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regioncli.bands import as_bands, fill_no_data, no_data
from regioncli.errors import InputError
from regioncli.geometry import painted, shape_of, widen, within
from regioncli.mask_kinds import interpret
from regioncli.refining.adaptive import Refiner
from regioncli.refining.classes import refine_classes
from regioncli.refining.confidence import expected_iou
from regioncli.refining.edges import in_bytes, to_bytes
from regioncli.refining.objects import refine_together
from regioncli.refining.paper import refine_by_kde
from regioncli.refining.rivals import refine_by_gmm, refine_by_snakes
from regioncli.refining.scales import margin_around
from regioncli.results import Patch, RefinedObject, Refinement
from regioncli.settings import choose
from regioncli.settings.adaptive import AdaptiveSettings
from regioncli.settings.refine import METHODS, GmmSettings, KdeSettings, SnakesSettings

_CLASSIC: dict[type, Any] = {KdeSettings: refine_by_kde, GmmSettings: refine_by_gmm, SnakesSettings: refine_by_snakes}


def refine(
    image: np.ndarray,
    mask: np.ndarray,
    *,
    method: str = "adaptive",
    mask_kind: str = "auto",
    ignore: int | None = None,
    **options: Any,
) -> Refinement:
    """Turn a rough mask into a precise one.

    `image` is (height, width) or (height, width, bands), of any numeric type; three bands are read as RGB. `mask` is
    (height, width): booleans, ids with 0 for the background, probabilities or a trimap, told apart as on the command
    line unless `mask_kind` says which. The id `ignore` neither grows nor shrinks. `options` are the command line's for
    the method, such as `spatial_bandwidth=24`. Empty, full and one-pixel masks come back as they are.
    """
    settings = choose(METHODS, method, options)
    image, mask = as_bands(image), np.asarray(mask)
    if mask.shape != image.shape[:2] or mask.dtype.kind not in "buif":
        raise InputError(
            f"the mask is {mask.dtype} of shape {mask.shape} and the image has shape {image.shape}; "
            "give a mask of numbers with the image's height and width"
        )
    reading = interpret(mask, "ids" if ignore is not None and mask_kind == "auto" else mask_kind, image=image)
    values, gaps, image = reading.values, no_data(image), fill_no_data(image)
    frozen = None if ignore is None or reading.soft or ignore not in values else values == ignore
    if not isinstance(settings, AdaptiveSettings):
        result = _refine_classically(image, values >= 0.5 if reading.soft else values, settings, frozen)
    elif reading.soft:
        result = _refine_one(Refiner(image, settings), to_bytes(values), np.True_)
    elif reading.kind == "binary" and frozen is None:
        result = _refine_one(Refiner(image, settings), in_bytes(values != 0), values.max())
    else:
        result = refine_classes(image, values, frozen, settings)
    refined = reading.keep_definite(result.mask) if reading.soft else result.mask.astype(mask.dtype, copy=False)
    if gaps is not None:
        refined[gaps] = (values >= 0.5 if reading.soft else mask)[gaps]
    return replace(result, mask=refined, probability=reading.keep_definite(result.probability, 255))


def refine_patches(
    image: np.ndarray,
    objects: Sequence[Patch],
    *,
    boxes: Sequence[bool] | None = None,
    method: str = "adaptive",
    **options: Any,
) -> list[RefinedObject]:
    """Refine all the boolean patches of an image, which may overlap. `boxes` marks those that are only a box."""
    settings, image = choose(METHODS, method, options), as_bands(image)
    if not isinstance(settings, AdaptiveSettings):
        image = fill_no_data(image)
        return [_refine_object_classically(image, patch, settings) for patch in objects]
    return refine_together(Refiner(image, settings), objects, boxes or [False] * len(objects))


def _refine_one(refiner: Refiner, rough: np.ndarray, value: np.generic) -> Refinement:
    whole = Patch(0, 0, rough)
    result = refiner.refine(whole)
    probability = painted([result.probability], whole.window)
    return Refinement((probability > 127) * value, result.confidence, probability, result.given_confidence)


def _refine_classically(image: np.ndarray, ids: np.ndarray, settings: object, frozen: np.ndarray | None) -> Refinement:
    if np.count_nonzero(ids) <= 1:
        return Refinement(ids.copy(), 1.0, (ids != 0) * np.uint8(255), 1.0)
    refined, support = _CLASSIC[type(settings)](image, ids, settings, frozen)
    sureness = np.maximum(to_bytes(support), 128)
    probability = np.where(refined != 0, sureness, 255 - sureness)
    return Refinement(
        refined, expected_iou(probability) if refined.any() else 0.0, probability, expected_iou(probability, ids != 0)
    )


def _refine_object_classically(image: np.ndarray, patch: Patch, settings: object) -> RefinedObject:
    reach = round(2 * getattr(settings, "spatial_bandwidth", 0))
    window = widen(patch.window, margin_around(patch.values) + reach, image.shape)
    rough = np.zeros(shape_of(window), bool)
    rough[within(patch.window, window)] = patch.values
    result = _refine_classically(image[window], rough, settings, None)
    return RefinedObject(
        Patch(window[0].start, window[1].start, result.probability), result.confidence, result.given_confidence
    )
