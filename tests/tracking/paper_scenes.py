"""Small seeded scenes with known answers. Each returns an image and its true mask."""

import cv2
import numpy as np

RED, GREEN, BLUE, GREY = (200, 40, 40), (50, 150, 60), (40, 60, 200), (120, 120, 120)


def iou(first, second):
    first, second = np.asarray(first) > 0, np.asarray(second) > 0
    return (first & second).sum() / max(1, (first | second).sum())


def disc_mask(shape, x, y, radius):
    rows, columns = np.indices(shape)
    return np.hypot(columns - x, rows - y) <= radius


def painted(shape, layers, seed):
    image = np.full((*shape, 3), GREEN, float)
    for region, colour in layers:
        image[region] = colour
    return (image + np.random.default_rng(seed).normal(0, 6, image.shape)).clip(0, 255).astype(np.uint8)


def disc(x, y=32, radius=12, shape=(64, 96), seed=0):
    mask = disc_mask(shape, x, y, radius)
    return painted(shape, [(mask, RED)], seed), mask


def disc_behind_bar(x, seed=0):
    bar = np.zeros((64, 128), bool)
    bar[:, 60:68] = True
    mask = disc_mask(bar.shape, x, 32, 14)
    return painted(bar.shape, [(mask, RED), (bar, GREY)], seed), mask & ~bar


def repeated_colours(x, seed=0):
    """A disc, red above and blue below, before a wall that is blue above and red below."""
    mask = disc_mask((120, 160), x, 60, 24)
    rows = np.indices(mask.shape)[0]
    walls = [(rows < 44, BLUE), (rows > 76, RED)]
    return painted(mask.shape, [*walls, (mask & (rows < 60), RED), (mask & (rows >= 60), BLUE)], seed), mask


def figure(degrees, seed=0):
    """A red body with a blue leg at an angle from the vertical. Also returns the part of the leg that shows."""
    body = disc_mask((110, 110), 50, 40, 20)
    foot = np.rint(np.array([50, 40]) + 40 * np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))]))
    leg = (cv2.line(np.zeros(body.shape, np.uint8), (50, 40), foot.astype(int).tolist(), 1, 9) > 0) & ~body
    return painted(body.shape, [(body, RED), (leg, BLUE)], seed), body | leg, leg
