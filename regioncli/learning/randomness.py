"""Random numbers, fields and colour changes that the scene makers share."""

from collections.abc import Mapping
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

Choice = TypeVar("Choice")


def between(rng: Generator, low: float, high: float) -> float:
    """Log-uniform: as likely to be twice as large as half as large."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def pick(rng: Generator, shares: Mapping[Choice, float]) -> Choice:
    limits = np.cumsum(list(shares.values()))
    return list(shares)[int(limits.searchsorted(rng.random() * limits[-1]))]


def field(rng: Generator, shape: tuple[int, ...], wavelength: float) -> np.ndarray:
    """Smooth noise of about unit variance."""
    knots = [int(side / max(wavelength, 1)) + 2 for side in shape[:2]]
    return cv2.resize(rng.standard_normal(knots, np.float32), shape[1::-1], interpolation=cv2.INTER_CUBIC)


def blur(array: np.ndarray, sigma: float) -> np.ndarray:
    if sigma < 3:
        return cv2.GaussianBlur(array, (0, 0), sigma)
    width = int(sigma * 2.4) | 1
    return cv2.blur(cv2.blur(array, (width, width)), (width, width))


def color_change(rng: Generator) -> np.ndarray:
    """A 3 x 4 matrix for `cv2.transform`: often nothing, else another exposure, grey, or unnatural colours."""
    kind = pick(rng, {"same": 35, "exposure": 35, "grey": 11, "shuffled": 12, "mixed": 7})
    matrix, offset = np.eye(3), np.zeros(3)
    if kind == "grey":
        matrix = np.tile(rng.dirichlet([3, 6, 1.5]), (3, 1))
    elif kind == "shuffled":
        matrix = rng.permutation(matrix)
    elif kind == "mixed":
        matrix = 0.8 * np.linalg.qr(rng.standard_normal((3, 3)))[0]
        offset = 128 - matrix @ np.full(3, 128)
    if kind != "same":
        saturation = between(rng, 0.5, 1.3)
        matrix = (saturation * np.eye(3) + (1 - saturation) / 3) @ matrix * rng.uniform(0.55, 1.15)
        matrix *= 1 if kind == "grey" else rng.uniform(0.9, 1.1, (3, 1))
    return np.column_stack([matrix, offset])


def with_noise(rng: Generator, image: np.ndarray, sigma: float, grey: bool) -> np.ndarray:
    noise = sigma * rng.standard_normal((*image.shape[:2], 1 if grey else 3), np.float32)
    return np.clip(image + noise, 0, 255).astype(np.uint8)


def as_jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)


def composite(below: np.ndarray, above: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return cv2.blendLinear(above, below, alpha, 1 - alpha)
