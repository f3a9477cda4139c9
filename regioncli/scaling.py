"""Bring a mask from a network's resolution to its image's size."""

import cv2
import numpy as np

from regioncli.geometry import Shape, Window


def proportional(shape: tuple[int, ...], size: tuple[int, ...]) -> bool:
    """Whether `shape` has the proportions of `size` to within one of its own pixels, and is not just its transpose."""
    return shape == size or (shape != size[::-1] and abs(shape[0] * size[1] - shape[1] * size[0]) <= max(size))


def letterbox_window(shape: tuple[int, ...], size: tuple[int, ...], centred: bool = True) -> Window:
    """Where an image of `size` lies once scaled to fit `shape`: in the middle as in YOLO, or top left as in SAM."""
    zoom = min(shape[0] / size[0], shape[1] / size[1])
    lengths = [max(1, round(side * zoom)) for side in size]
    starts = [(padded - length) // 2 if centred else 0 for padded, length in zip(shape, lengths, strict=True)]
    rows, columns = (slice(start, start + length) for start, length in zip(starts, lengths, strict=True))
    return rows, columns


def scale_scores(scores: np.ndarray, size: Shape) -> np.ndarray:
    """Scale probabilities or logits smoothly."""
    method = cv2.INTER_AREA if size[0] < scores.shape[0] else cv2.INTER_LINEAR
    return scores if scores.shape == size else cv2.resize(scores, size[::-1], interpolation=method)


def scale_mask(values: np.ndarray, kind: str, size: Shape) -> np.ndarray:
    """Scale the values of a `mask_kinds.Reading` of that `kind`. No value arises between two ids."""
    if values.shape == size:
        return values
    if kind == "probabilities":
        return scale_scores(values, size).clip(0, 1)
    if kind == "binary":
        inside = cv2.resize((values != 0) * np.uint8(255), size[::-1], interpolation=cv2.INTER_LINEAR) > 127
        return inside * values.max()
    rows, columns = ((2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(values.shape, size, strict=True))
    return values.take(rows, axis=0).take(columns, axis=1)
