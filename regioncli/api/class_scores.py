"""A semantic network's scores for each class, as a rough mask."""

import numpy as np

from regioncli.api.inputs import Placement, checked_axis, sigmoid
from regioncli.errors import InputError
from regioncli.mask_kinds import distinct
from regioncli.scaling import proportional

_NEGLIGIBLE = 0.05
_ONE_MASK_EACH = "if it is a mask for each object, call refine_objects"


def classes_first(array: np.ndarray, class_axis: int | None, placement: Placement) -> np.ndarray:
    """The scores as (classes, height, width). Unless `class_axis` is given, what only looks like scores is refused."""
    scores = array[0] if array.ndim == 4 and len(array) == 1 else array
    if scores.ndim != 3 or not scores.size:
        raise InputError(f"the mask has shape {array.shape}; give one mask, or the scores of the classes in one image")
    if np.isnan(scores).any() or np.isinf(scores).any():
        raise InputError("the scores hold NaN or infinite values; replace them with numbers")
    if class_axis is not None:
        axis = checked_axis("class_axis", class_axis, array) - array.ndim
        if axis < -3 or scores.shape[axis] < 2:
            raise InputError(f"class_axis is {class_axis} and the scores have shape {array.shape}: that is one class")
        return np.moveaxis(scores, axis, 0)
    scores = np.moveaxis(scores, _class_axis(scores.shape, placement), 0)
    if scores.dtype.kind != "f" and (scores.min() < 0 or (scores.sum(axis=0) != 1).any()):
        raise InputError(
            f"the mask is {array.dtype} of shape {array.shape}; {_ONE_MASK_EACH}; if it is in colours, turn them "
            "into ids; if it holds scores, give class_axis"
        )
    if scores.min() >= 0 and np.mean(placement.unpadded(scores.max(axis=0)) * len(scores) < _NEGLIGIBLE) > _NEGLIGIBLE:
        raise InputError(
            f"the mask has shape {array.shape}, and at many pixels no class has a score; {_ONE_MASK_EACH}; "
            "else add a plane for the background, or give class_axis"
        )
    return scores


def second_class_probability(scores: np.ndarray, placement: Placement) -> np.ndarray:
    """Of two classes, from their probabilities or logits, at the image's size."""
    first, second = scores.astype(np.float32, copy=False)
    if scores.min() >= 0 and np.allclose(total := first + second, total.max(), rtol=_NEGLIGIBLE) and total.all():
        return placement.scores(second / total).clip(0, 1)
    return sigmoid(placement.scores(second - first))


def best_classes(scores: np.ndarray, placement: Placement) -> np.ndarray:
    """The class of the highest score at each of the image's pixels. Only classes that win somewhere are scaled."""
    first, *others = distinct(placement.unpadded(scores.argmax(axis=0))).tolist()
    classes = np.full(placement.size, first, np.min_scalar_type(len(scores) - 1))
    best = placement.scores(scores[first]).copy()
    for number in others:
        plane = placement.scores(scores[number])
        classes[plane > best] = number
        np.maximum(best, plane, out=best)
    return classes


def _class_axis(shape: tuple[int, ...], placement: Placement) -> int:
    """The first or the last, whichever alone leaves a plane that could belong to the image."""
    planes = {0: shape[1:], -1: shape[:2]}
    if placement.stretch or placement.letterbox:
        fitting = [axis for axis, plane in planes.items() if plane[0] == plane[1] or 2 * shape[axis] < min(plane)]
    else:
        fitting = [axis for axis, plane in planes.items() if plane == placement.size]
        fitting = fitting or [axis for axis, plane in planes.items() if proportional(plane, placement.size)]
        if not fitting:
            raise placement.misfit(shape)
    if len(fitting) != 1:
        raise InputError(f"the scores have shape {shape}; say where the classes are with class_axis=0 or class_axis=-1")
    return fitting[0]
