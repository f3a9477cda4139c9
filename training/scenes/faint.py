"""Outlines that the image shows weakly, in part or not at all, as in medical, industrial and aerial images.

The ground truth lies where a person would draw it: smooth, and a little off what can be seen. These scenes teach the
networks to stay put without evidence.
"""

import cv2
import numpy as np
from numpy.random import Generator

from regioncli.geometry import Shape, signed_distance
from regioncli.learning.randomness import as_jpeg, between, blur, field, pick, with_noise
from regioncli.learning.rough_masks import displaced
from regioncli.learning.scenes import Scene
from training.data import Corpus, Photographs


def _crop(rng: Generator, photographs: Photographs, shape: Shape, least: float, most: float) -> np.ndarray:
    """Part of a photograph, seldom of its object, at `least` to `most` of its pixels to one of the scene's."""
    image, truth = photographs.any(rng)
    step = between(rng, least, most)
    sides = [min(max(8, int(side * step)), limit) for side, limit in zip(shape, truth.shape, strict=True)]
    corners = rng.integers(0, np.subtract(truth.shape, sides) + 1, (3, 2))
    windows = [np.s_[top : top + sides[0], left : left + sides[1]] for top, left in corners]
    part = image[min(windows, key=lambda window: truth[window][::4, ::4].mean())]
    return cv2.resize(part, shape[::-1], interpolation=cv2.INTER_CUBIC).astype(np.float32)


def ground(rng: Generator, photographs: Photographs, shape: Shape) -> np.ndarray:
    """Float32 RGB: part of a photograph with its contrast lowered, mottling, or streaks."""
    kind = pick(rng, {"photograph": 6, "mottled": 3, "streaked": 1})
    if kind == "photograph":
        image = _crop(rng, photographs, shape, 0.2, 1.2)
        mean = np.float32(cv2.mean(image)[:3])
        return mean + (image - mean) * between(rng, 0.2, 1)
    texture = sum(field(rng, shape, wavelength) * between(rng, 1, 15) for wavelength in (1.5, 4, 12, 50))
    if kind == "streaked":
        texture = 2 * cv2.blur(texture, tuple(rng.permutation([1, int(between(rng, 5, 60))]).tolist()))
    color = rng.uniform(50, 200) + rng.normal(0, 25, 3)
    return np.float32(color) + texture[..., None] * rng.normal(1, 0.15, 3).astype(np.float32)


def developed(rng: Generator, image: np.ndarray, grey_share: float) -> np.ndarray:
    """Float32 RGB as an instrument gives it: grey or not, with speckle, noise and compression."""
    shape, grey = image.shape[:2], rng.random() < grey_share
    image = image[..., [1, 1, 1]] if grey else image
    if rng.random() < 0.25 * grey:  # ultrasound
        grain = cv2.resize(field(rng, (shape[0], shape[1] // int(rng.integers(1, 5))), between(rng, 1, 3)), shape[::-1])
        image = image * (rng.uniform(0.5, 1) * np.exp(between(rng, 0.08, 0.35) * grain))[..., None]
    image = with_noise(rng, image, between(rng, 0.5, 9), grey)
    image = blur(image, between(rng, 0.5, 1.5)) if rng.random() < 0.25 else image
    return as_jpeg(image, int(rng.integers(50, 95))) if rng.random() < 0.35 else image


def _blobs(rng: Generator, shape: Shape, count: int) -> np.ndarray:
    mask, cornered = np.zeros(shape, np.uint8), rng.random() < 0.12
    for _ in range(count):
        radius = min(shape) * between(rng, 0.14, 0.4) / count**0.55
        centre = rng.uniform(*((0.38, 0.62) if count == 1 else (0.1, 0.9)), 2) * shape[::-1]
        sides = 2 * radius * rng.uniform(0.55, 1.35, 2) * (1, between(rng, 0.15, 1) if rng.random() < 0.15 else 1)
        box = tuple(centre), tuple(sides), rng.uniform(0, 180)
        cv2.fillPoly(mask, [np.int32(cv2.boxPoints(box))], 1) if cornered else cv2.ellipse(mask, box, 1, -1)
    size = np.sqrt(mask.sum() / count) + 1
    if rng.random() < 0.8:
        mask = displaced(rng, mask, size * rng.uniform(0.02, 0.14), size * between(rng, 0.45, 1))
    if rng.random() < 0.6:
        mask = displaced(rng, mask, size * between(rng, 0.005, 0.04), size * between(rng, 0.1, 0.3))
    return blur(np.float32(mask), max(0.6, 0.01 * size)) > 0.5


def _as_drawn(rng: Generator, mask: np.ndarray, size: float) -> np.ndarray:
    """By mouse, as a polygon of many corners, or as it is."""
    style = rng.random()
    if style < 0.15:
        return displaced(rng, mask, between(rng, 0.4, 1.2), between(rng, 3, 12)) > 0.5
    if style < 0.3:
        outlines = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        corners = [cv2.approxPolyDP(outline, size * between(rng, 0.004, 0.015), True) for outline in outlines]
        return cv2.fillPoly(np.zeros(mask.shape, np.uint8), corners, 1) > 0
    return mask


def lesion(rng: Generator, corpus: Corpus) -> Scene:
    """Blobs of any contrast. The more blurred or broken their edge, the farther from it the ground truth may lie."""
    count = pick(rng, {1: 14, 2: 2, 4: 1, 14: 1})
    side = between(rng, 40, 400) if count < 4 else between(rng, 128, 300)
    shape = int(side * rng.uniform(0.8, 1.1)), int(side * rng.uniform(0.8, 1.1))
    truth = _blobs(rng, shape, count)
    size = np.sqrt(truth.sum() / count) + 1
    vagueness = between(rng, 0.003, 0.09)
    distance = signed_distance(truth).clip(-4 * size, 4 * size)
    distance += size * vagueness * rng.normal(-0.1, 0.65) + rng.normal(-0.1, 0.8)
    if rng.random() < (0.3 if size < 30 else 0.05):  # a defect drawn with a margin
        distance -= size * rng.uniform(0.04, 0.2)
    elif rng.random() < 0.15:  # or part of what shows is left out, or more is taken
        distance += min(0.08 * size, 4) * (field(rng, shape, size * rng.uniform(0.4, 1)) + rng.normal(0, 0.5))
    for wavelength in (between(rng, 0.02, 0.12), between(rng, 0.15, 0.6)):
        distance += (
            size * min(vagueness * rng.uniform(0.1, 0.9), wavelength) * field(rng, shape, max(2, wavelength * size))
        )
    softness = max(0.6, size * vagueness * between(rng, 0.25, 1.5))
    alpha = 0.5 + 0.5 * np.tanh(distance / softness)
    if rng.random() < 0.22:  # a rim, with or without a filling
        rim = np.exp(
            -np.square((distance - softness * rng.normal(0.3, 0.7)) / (softness + size * between(rng, 0.005, 0.04)))
        )
        alpha = alpha * rng.uniform(-0.6, 0.6) + rim
    if rng.random() < 0.5:  # parts within, stronger than the outline
        inner = distance / size - rng.uniform(0.04, 0.25) + 0.08 * field(rng, shape, size * between(rng, 0.1, 0.5))
        alpha = alpha + rng.normal(0.3, 0.7) * (0.5 + 0.5 * np.tanh(inner * between(rng, 10, 80))) * (distance > 0)
    alpha = alpha * np.clip(
        rng.uniform(0.45, 1.6) + rng.uniform(0.1, 0.6) * field(rng, shape, size * between(rng, 0.3, 1.2)), 0, 1
    )
    image = ground(rng, corpus.photographs, shape)
    if rng.random() < 0.7:
        contrast = rng.choice([-1, 1]) * min((image[::4, ::4].std((0, 1)).mean() + 2) * between(rng, 0.7, 14), 120)
        mottling = 1 + between(rng, 0.02, 0.4) * field(rng, shape, size * between(rng, 0.02, 0.2) + 1)
        change = mottling[..., None] * np.float32(contrast * rng.normal(1, 0.3, 3))
    else:
        change = (ground(rng, corpus.photographs, shape) - image) * rng.uniform(0.3, 1)
    image += change * np.float32(alpha)[..., None]
    if rng.random() < 0.2:  # hairs, scratches, vessels
        image += blur(_strokes(rng, shape, int(rng.integers(1, 8)), between(rng, 1, 3), 0.05), 0.7)[
            ..., None
        ] * rng.normal(-30, 40)
    return Scene(developed(rng, image, 0.5), np.float32(_as_drawn(rng, truth, size)))


def patch_of_photograph(rng: Generator, corpus: Corpus) -> Scene:
    """A smooth outline around like colours of a photograph: it follows real edges where there are any."""
    shape = tuple(rng.integers(80, 300, 2).tolist())
    image, radius = _crop(rng, corpus.photographs, shape, 0.25, 1), min(shape) * rng.uniform(0.25, 0.55)
    colors = blur(image, radius * between(rng, 0.03, 0.1))
    unlike = np.abs(colors - colors[shape[0] // 2, shape[1] // 2]).sum(axis=2)
    rows, columns = (axis - side / 2 for axis, side in zip(np.ogrid[: shape[0], : shape[1]], shape, strict=True))
    far = np.hypot(rows * between(rng, 0.7, 1.4), columns) / radius + 0.12 * field(rng, shape, radius)
    cost = np.float32(far**2 + unlike / (unlike[::4, ::4].mean() * between(rng, 0.7, 4) + 4))
    pieces = cv2.connectedComponents((blur(cost, radius * between(rng, 0.02, 0.08)) < 1).view(np.uint8))[1]
    truth = (pieces == pieces[shape[0] // 2, shape[1] // 2]) & (pieces > 0)
    mean = np.float32(cv2.mean(image)[:3])
    image = (image - mean) * between(rng, 0.4, 1.3) + (mean + rng.normal(0, 20, 3).astype(np.float32))
    return Scene(developed(rng, image, 0.45), np.float32(_as_drawn(rng, truth, radius)))


def _strokes(rng: Generator, shape: Shape, count: int, width: float, bending: float) -> np.ndarray:
    """The coverage of winding lines, most of which branch from an earlier one."""
    canvas, starts = np.zeros((2 * shape[0], 2 * shape[1]), np.uint8), []
    for _ in range(count):
        steps, branches = int(max(shape) * rng.uniform(0.1, 0.45)), bool(starts) and rng.random() < 0.6
        angles = (
            rng.uniform(0, 7)
            + np.cumsum(rng.normal(0, between(rng, 0.03, 0.2), steps))
            + bending * field(rng, (1, steps), between(rng, 1, 6))[0]
        )
        points = np.cumsum(6 * np.column_stack([np.cos(angles), np.sin(angles)]), axis=0)
        if branches:
            points += starts[rng.integers(len(starts))]
        else:
            points += rng.uniform(0.25, 0.75, 2) * canvas.shape[::-1] - points[steps // 2]
        starts += list(points[::8])
        thickness = max(2, round(2 * width * (rng.uniform(0.5, 1) if branches else 1)))
        cv2.polylines(canvas, [points.astype(np.int32)], False, 255, thickness)
    return cv2.resize(canvas, shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)


def curves(rng: Generator, corpus: Corpus) -> Scene:
    """Cracks, vessels and roads. Where they are faint or broken, the line drawn is wider than, and beside, the seen."""
    shape, width = tuple(rng.integers(110, 230, 2).tolist()), between(rng, 1.2, 7)
    coverage = _strokes(rng, shape, pick(rng, {1: 4, 2: 3, 4: 2, 8: 1}), width, between(rng, 0.03, 0.6))
    if rng.random() < 0.5:  # jagged
        coverage = displaced(rng, displaced(rng, coverage, between(rng, 1, 5), 20), between(rng, 0.4, 1.3), 5)
    image, is_crisp = ground(rng, corpus.photographs, shape), rng.random() < 0.3
    if rng.random() < 0.5:
        image += (field(rng, shape, between(rng, 1, 3)) * between(rng, 3, 16))[..., None]
    distance = signed_distance(coverage > 0.5).clip(-50, 50)
    if not is_crisp:
        distance += rng.uniform(0, 0.25) * width * field(rng, shape, between(rng, 4, 30))
    truth, seen = distance > 0, coverage
    if not is_crisp:
        seen = np.float32(distance + width * rng.uniform(-0.3, 0.15) > 0) if width > 3 else coverage
        seen = displaced(rng, seen, between(rng, 0.3, 1.3), between(rng, 4, 20), between(rng, 0.1, 1))
        seen *= (rng.uniform(0.5, 1.2) + 0.4 * field(rng, shape, between(rng, 3, 30))).clip(0, 1.3)
        seen = np.maximum(seen, _strokes(rng, shape, 2, width / 2, 0.3) * rng.uniform(0, 0.6))
    contrast = rng.choice([-1, -1, 1]) * (between(rng, 40, 120) if is_crisp else between(rng, 10, 80))
    image += blur(seen, between(rng, 0.4, 0.7 if is_crisp else 1.6))[..., None] * np.float32(
        contrast * rng.normal(1, 0.25, 3)
    )
    return Scene(developed(rng, image, 0.5), np.float32(truth))


def roofs(rng: Generator, corpus: Corpus) -> Scene:
    """Footprints from a map, under roofs that lean away from them, with shadows and trees."""
    shape, size = tuple(rng.integers(110, 260, 2).tolist()), between(rng, 9, 60)
    image, truth = ground(rng, corpus.photographs, shape), np.zeros(shape, np.uint8)
    angle, lean, sun = rng.uniform(0, 90), rng.normal(0, between(rng, 0.3, 2.5), 2), rng.normal(0, 0.12 * size, 2)
    for _ in range(int(rng.uniform(0.1, 0.35) * truth.size / size**2) + 1):
        centre, turn = rng.uniform(0.05, 0.95, 2) * shape[::-1], angle + rng.normal(0, 6)
        color = image[tuple(centre[::-1].astype(int))] + rng.normal(5, 40) + rng.normal(0, 12, 3)
        boxes = [
            (tuple(centre + wing * rng.normal(0, 0.3 * size, 2)), tuple(size * rng.uniform(0.5, 1.4, 2)), turn)
            for wing in range(rng.integers(1, 3))
        ]
        for corners in map(cv2.boxPoints, boxes):
            cv2.fillPoly(image, [np.int32(corners + lean + sun)], (color * rng.uniform(0.2, 0.7)).tolist())
        for corners in map(cv2.boxPoints, boxes):
            cv2.fillPoly(truth, [np.int32(corners)], 1)
            cv2.fillPoly(image, [np.int32(corners + lean)], color.tolist())
            slope = np.vstack([corners[:2], (corners[1:3].mean(axis=0), corners[[0, 3]].mean(axis=0))])
            cv2.fillPoly(image, [np.int32(slope + lean)], (color * rng.uniform(0.6, 1.3)).tolist())
    trees = (
        3 * (field(rng, shape, size * between(rng, 0.4, 1.5)) + 0.3 * field(rng, shape, 3) - rng.uniform(0.2, 2))
    ).clip(0, 1)
    leaves = np.float32(rng.uniform(30, 90) + rng.normal((0, 12, -5), 8)) + 18 * field(rng, shape, 3)[..., None]
    image += (leaves - image) * trees[..., None] + (between(rng, 1, 10) * field(rng, shape, 3))[..., None]
    return Scene(developed(rng, blur(image, between(rng, 0.5, 1.2)), 0.15), np.float32(truth))
