"""Small scenes with a known segmentation."""

import numpy as np
from skimage.measure import label

ROWS, COLUMNS = np.indices((96, 128))
_COLORS = np.array([[50, 140, 60, 90, 30, 80], [200, 50, 50, 160, 90, 20], [120, 90, 220, 20, 200, 150], [240] * 6])


def disc(row, column, radius):
    return np.hypot(ROWS - row, COLUMNS - column) < radius


def three_parts():
    return np.where(disc(48, 60, 25), 2, COLUMNS > 90)


def photograph(truth, bands=3, noise=4):
    grain = np.random.default_rng(0).normal(0, noise, (*truth.shape, bands))
    return (_COLORS[truth.astype(int), :bands] + grain).clip(0, 255).astype(np.uint8)


def over_segmented(truth):
    return label(1 + truth + 4 * (ROWS // 6 * 99 + COLUMNS // 6)).astype(np.uint16)
