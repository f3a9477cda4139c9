"""Small drawn volumes."""

import cv2
import numpy as np


def ball(planes=13, side=64, radius=20, step=1.5):
    """A boolean ball, or the middle slices of one."""
    z, y, x = np.indices((planes, side, side))
    return np.sqrt(((z - (planes - 1) / 2) * step) ** 2 + (y - side / 2 + 2) ** 2 + (x - side / 2) ** 2) < radius


def imaged(ids, contrast=80, noise=8):
    return np.random.default_rng(0).normal(60 + contrast * ids.astype(float), noise).clip(0, 255).astype(np.uint8)


def wobbled(ids, pixels=1.5):
    """Each plane displaced unevenly, and unlike its neighbours."""
    random, grid = np.random.default_rng(1), np.indices(ids.shape[1:], np.float32)

    def moved(plane):
        y, x = (axis + pixels * cv2.resize(random.normal(size=(6, 6)).astype("f4"), plane.shape[::-1]) for axis in grid)
        return cv2.remap(plane, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)

    return np.stack([moved(plane) for plane in ids.astype(np.uint8)])
