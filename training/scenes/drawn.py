"""Drawn scenes whose outlines the image shows: shapes, cells, and tilings of tissue or land."""

import cv2
import numpy as np
from numpy.random import Generator

from regioncli.geometry import filled_from_nearest, resize, signed_distance
from regioncli.learning.randomness import between, blur, composite, field, pick, with_noise
from regioncli.learning.rough_masks import displaced
from regioncli.learning.scenes import Scene
from training.data import Corpus, Photographs
from training.scenes.faint import developed, ground
from training.scenes.photographed import as_someone_else_draws


def drawn_shape(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """The coverage, 0 to 1, of discs, rings, polygons, stars and strokes, some with holes or cut by a bar."""
    canvas = np.zeros((2 * shape[0], 2 * shape[1]), np.uint8)
    count = pick(rng, {1: 55, 2: 20, 4: 15, 30: 10})
    for _ in range(count):
        radius = min(shape) * between(rng, 0.2, 0.8) / count**0.45
        centre = rng.uniform(*((0.05, 0.95) if count > 2 else (0.3, 0.7)), 2) * canvas.shape[::-1]
        kind = pick(rng, {"disc": 4, "ring": 2, "polygon": 3, "star": 2, "stroke": 2, "box": 2})
        corners = {"polygon": rng.integers(3, 9), "star": 2 * rng.integers(4, 9), "box": 4}.get(kind, 90)
        angles = np.arange(corners) * 2 * np.pi / corners + (np.pi / 4 if kind == "box" else rng.uniform(0, 7))
        radii = np.full(corners, radius)
        if kind == "star":
            radii[::2] *= rng.uniform(0.25, 0.7)
        elif kind == "stroke" or (kind == "disc" and rng.random() < 0.4):
            radii *= 1 + 0.2 * np.sin(rng.integers(2, 7) * angles) + 0.1 * np.cos(rng.integers(2, 9) * angles)
        stretch = [1, 1 if rng.random() < 0.5 else between(rng, 0.4, 1.5)]
        points = (centre + np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None] * stretch).astype(int)
        if kind in ("ring", "stroke"):
            line = points if kind == "ring" else points[: rng.integers(20, 60)]
            cv2.polylines(canvas, [line], kind == "ring", 255, int(between(rng, 3, max(4, 0.6 * radius))))
        else:
            cv2.fillPoly(canvas, [points], 255)
    if rng.random() < 0.35:  # teeth and frills
        wavelength = between(rng, 4, 24)
        frills = field(rng, canvas.shape, wavelength) * wavelength * rng.uniform(0.2, 0.6)
        canvas = (signed_distance(canvas > 0) + frills > 0) * np.uint8(255)
    if rng.random() < 0.2:
        ends = (rng.random((2, 2)) * canvas.shape[::-1]).astype(int).tolist()
        cv2.line(canvas, *ends, 0, int(between(rng, 4, 30)))
    return resize(canvas, shape) / np.float32(255)


def surface(rng: Generator, photographs: Photographs, shape: tuple[int, ...]) -> np.ndarray:
    """A flat colour, a shaded one, a mottled one, or a piece of a photograph."""
    kind = pick(rng, {"flat": 4, "shaded": 2, "mottled": 2, "photograph": 3})
    if kind == "photograph":
        image = photographs.any(rng)[0]
        top, left = rng.integers(0, 60, 2)
        return resize(image[top:, left:], shape).copy()
    color = np.broadcast_to(rng.uniform(10, 245, 3).astype(np.float32), (*shape, 3))
    if kind != "flat":
        wavelength = between(rng, 60, 200) if kind == "shaded" else between(rng, 2, 20)
        color = color + field(rng, shape, wavelength)[..., None] * rng.normal(15, 12, 3).astype(np.float32)
    return color.clip(0, 255).astype(np.uint8)


def shapes(rng: Generator, corpus: Corpus) -> Scene:
    photographs = corpus.photographs
    coverage = drawn_shape(rng, tuple(rng.integers(64, 320, 2)))
    truth = coverage > 0.5
    alpha = pick(rng, {0: 5, 1: 3, 2: 2})
    alpha = (truth.astype(np.float32), coverage, blur(coverage, between(rng, 0.6, 2.5)))[alpha]
    ground = surface(rng, photographs, truth.shape)
    if rng.random() < 0.3:
        ground = composite(ground, surface(rng, photographs, truth.shape), drawn_shape(rng, truth.shape))
    paint = surface(rng, photographs, truth.shape)
    if rng.random() < 0.2:
        paint = composite(paint, surface(rng, photographs, truth.shape), drawn_shape(rng, truth.shape))
    image, grey = composite(ground, paint, alpha), rng.random() < 0.2
    image = image[..., [1, 1, 1]] if grey else image
    return Scene(
        with_noise(rng, image, between(rng, 1, 28) * (rng.random() < 0.85), grey), np.float32(truth), parts=True
    )


def cells(rng: Generator, _: Corpus) -> Scene:
    """A field of mottled blobs, bright on dark as in fluorescence or stained on pale."""
    shape = tuple(rng.integers(128, 300, 2))
    radius = between(rng, 3.5, 20)
    light, truth = np.zeros(shape, np.float32), np.zeros(shape, np.uint8)
    for _ in range(int(between(rng, 0.02, 0.45) * truth.size / (3 * radius**2)) + 2):
        ellipse = tuple(rng.random(2) * shape[::-1]), tuple(2 * radius * rng.uniform(0.7, 1.35, 2)), rng.uniform(0, 180)
        cv2.ellipse(light, ellipse, between(rng, 0.3, 1), -1)
        cv2.ellipse(truth, ellipse, 1, -1)
    light = blur(light * (1 + rng.uniform(0, 0.3) * field(rng, shape, between(rng, 2, 8))), between(rng, 0.5, 1.8))
    light += rng.uniform(0, 0.3) * blur(light, radius) + rng.uniform(0, 0.08) * field(rng, shape, between(rng, 8, 90))
    grey = rng.random() < 0.7
    ground = np.full(3, rng.uniform(3, 30)) if grey else rng.uniform(170, 240, 3)
    stain = np.full(3, between(rng, 25, 220)) if grey else -rng.uniform(40, 170, 3)
    image = (ground + light[..., None] * stain).astype(np.float32)
    image = with_noise(rng, image, between(rng, 0.01, 0.1) * np.abs(stain).mean(), grey)
    return Scene(image, np.float32(as_someone_else_draws(rng, truth > 0)))


def voronoi(rng: Generator, shape: tuple[int, int], size: float) -> np.ndarray:
    """Ids from 1 of cells about `size` across, with straight or winding borders."""
    count = int(shape[0] * shape[1] / size**2) + 2
    seeds = np.zeros(shape, np.int32)
    seeds[tuple(rng.integers(0, shape, (count, 2)).T)] = np.arange(1, count + 1)
    rows, columns = np.indices(shape, np.float32)
    winding = size * between(rng, 0.03, 0.3) * (rng.random() < 0.85)
    places = [place + winding * field(rng, shape, size * between(rng, 0.6, 1.6)) for place in (columns, rows)]
    places = [place + 0.1 * winding * field(rng, shape, size / 5) for place in places]
    ids = filled_from_nearest(seeds, seeds == 0).astype(np.float32)
    return cv2.remap(ids, *places, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT).astype(np.int32)


def borders(ids: np.ndarray) -> np.ndarray:
    """The distance to the nearest border between ids."""
    same = (ids == np.roll(ids, 1, 0)) & (ids == np.roll(ids, 1, 1))
    same[0], same[:, 0] = same[1], same[:, 1]
    return cv2.distanceTransform(same.view(np.uint8), cv2.DIST_L2, 3).clip(0, 999)


def tiling(rng: Generator, corpus: Corpus) -> Scene:
    """Regions that adjoin: cells within membranes, full of organelles, or fields and stuff of unlike textures."""
    size = between(rng, 18, 110)
    shape = (int(min(4 * size, 280)),) * 2
    ids = voronoi(rng, shape, size)
    number, image = ids[shape[0] // 2, shape[1] // 2], ground(rng, corpus.photographs, shape)
    distance, gap = borders(ids), 0.0
    if is_tissue := rng.random() < 0.6:
        depth, width = rng.choice([-1, -1, 1]) * between(rng, 20, 110), between(rng, 0.8, 2 + 0.03 * size)
        gap = width * rng.uniform(0.5, 1.4) * (rng.random() < 0.65)
        thickness = np.exp(rng.uniform(0.1, 0.4) * field(rng, shape, size / 2))
        membranes = np.exp(-np.square(distance / (width * thickness)))
        membranes = displaced(rng, membranes, between(rng, 0.2, 1.3), between(rng, 6, 25))
        membranes *= (rng.uniform(0.7, 1.2) + 0.35 * field(rng, shape, size / 2)).clip(0, 1)
        organelles = (field(rng, shape, between(rng, 3, 25)) - rng.uniform(0.9, 2.2)).clip(0, 0.4) * rng.uniform(
            0.5, 2.5
        )
        shades = rng.normal(0, between(rng, 0.02, 0.3), ids.max() + 1).astype(np.float32)[ids]
        image += (depth * (membranes + organelles + blur(shades, 1)))[..., None] - 0.3 * depth
        distance = distance / np.sqrt(thickness)
    else:
        classes = rng.integers(0, rng.integers(2, 5), ids.max() + 1)
        ids, number = classes[ids] + 1, classes[number] + 1
        for other in range(1, classes.max() + 1):
            alpha = displaced(rng, ids == other, between(rng, 0.1, 1.5), between(rng, 3, 30))
            image += (ground(rng, corpus.photographs, shape) - image) * blur(alpha, between(rng, 0.4, 1.5))[..., None]
    inner = distance >= gap
    truth = inner if gap and rng.random() < 0.15 else inner & (ids == number)
    neighbors = np.float32(inner & ~truth) if rng.random() < 0.75 else None
    return Scene(developed(rng, image, 0.7 if is_tissue else 0.1), np.float32(truth), neighbors, parts=not is_tissue)
