"""Small scenes whose truth is exact."""

import cv2
import numpy as np

RED, GREEN, BLUE, GREY = (200, 50, 40), (50, 150, 60), (40, 70, 200), (150, 150, 150)


def disc(shape, column, row, radius):
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return (columns - column) ** 2 + (rows - row) ** 2 <= radius**2


def grown(mask, pixels):
    """Dilated, or eroded for a negative count."""
    element = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * abs(pixels) + 1,) * 2)
    return (cv2.dilate if pixels > 0 else cv2.erode)(mask.view(np.uint8), element) > 0


def painted(*layers, ground=GREEN, noise=10, seed=0):
    """Each layer is a mask and its colour."""
    image = np.empty((*layers[0][0].shape, 3), np.float32)
    image[:] = ground
    for mask, color in layers:
        image[mask] = color
    image += noise * np.random.default_rng(seed).standard_normal(image.shape, np.float32)
    return image.clip(0, 255).astype(np.uint8)


def iou(truth, result):
    return (truth & result).sum() / (truth | result).sum()
