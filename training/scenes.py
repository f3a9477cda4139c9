"""Still scenes with their truth: varied photographs, cut-outs on other photographs, drawn shapes and cells."""

import cv2
import numpy as np
from numpy.random import Generator

from regioncli.geometry import bounds, resize, signed_distance
from training.chance import as_jpeg, between, blur, color_change, composite, field, pick, with_noise
from training.data import Labelled, Stills

_KINDS = {"photograph": 56, "pasted": 11, "frame": 6, "segment": 5, "drawn": 6, "cells": 7, "micrograph": 9}


def still(rng: Generator, stills: Stills) -> Labelled:
    photographs = stills.photographs
    kind = pick(rng, _KINDS)
    if kind == "drawn":
        return drawn(rng, photographs)
    if kind == "cells":
        image, truth = _cells(rng)
        return image, _as_someone_else_draws(rng, truth)
    if kind == "micrograph":
        image, ids = stills.micrographs[rng.integers(len(stills.micrographs))]
        chosen = ids > 0 if rng.random() < 0.8 else ids == rng.choice(ids[ids > 0])
        image, alpha = _moved(rng, image, chosen, between(rng, 0.55, 1.7), rng.uniform(0, 360))
        image, alpha = image[:320, :320], _as_someone_else_draws(rng, alpha[:320, :320] > 0.5)
        image = cv2.LUT(image, np.uint8(255 * np.linspace(0, 1, 256) ** between(rng, 0.6, 1.4)))
        image = 255 - image if rng.random() < 0.15 else image
    else:
        choices = stills.frames if kind == "frame" else photographs
        image, truth = choices[rng.integers(len(choices))]
        if kind == "segment":  # a class in a label map need not be the subject of its picture
            image, ids = stills.segmented[rng.integers(len(stills.segmented))]
            numbers, areas = np.unique(ids[::4, ::4], return_counts=True)
            truth = ids == pick(rng, dict(zip(numbers, np.sqrt(areas), strict=True)))
        image, alpha = _varied(rng, image, truth)
        if kind == "pasted":
            image, alpha = _pasted(rng, photographs, image, alpha)
        image, alpha = _rescaled(rng, image, alpha)
    change = color_change(rng)
    image = cv2.transform(image, change)
    if rng.random() < 0.12:
        image = with_noise(rng, image, between(rng, 2, 14), grey=np.allclose(change[0], change[1]))
    if rng.random() < (0.7 if kind == "pasted" else 0.1):
        image = as_jpeg(image, int(rng.integers(45, 95)))
    return image, alpha < 0.5 if rng.random() < 0.025 else alpha > 0.5


def _as_someone_else_draws(rng: Generator, truth: np.ndarray) -> np.ndarray:
    """People take more or less of a soft halo, so there a mask that is nearly right knows better than the image."""
    if rng.random() < 0.4 or not truth.any():
        return truth
    offset = rng.normal(0.3, 0.6) + rng.uniform(0, 0.9) * field(rng, truth.shape, between(rng, 10, 50))
    distance = signed_distance(truth)
    return blur(distance - 0.5 * np.sign(distance), 0.6) + offset.clip(-0.8, 3) > 0


def _moved(rng: Generator, image: np.ndarray, truth: np.ndarray, zoom: float, degrees: float) -> Labelled:
    height, width = truth.shape
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, zoom)
    strain = rng.normal(0, 0.09, (2, 2))
    matrix[:, :2] += strain
    matrix[:, 2] += rng.normal(0, 0.04, 2) * width - strain @ (width / 2, height / 2)
    image, alpha = (
        cv2.warpAffine(array, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        for array in (image, truth.astype(np.float32))
    )
    return image, alpha.clip(0, 1)


def _varied(rng: Generator, image: np.ndarray, truth: np.ndarray) -> Labelled:
    if rng.random() < 0.7:
        image, alpha = _moved(rng, image, truth, between(rng, 0.9, 1.35), rng.normal(0, 14))
    else:
        alpha = truth.astype(np.float32)
    turns = rng.integers(4) if rng.random() < 0.1 else 0
    # A little off each side moves the pixel grid; more cuts the object.
    cuts = (rng.random(4) ** 3 * (0.4 if rng.random() < 0.2 else 0.04) * min(alpha.shape)).astype(int)
    window = np.s_[cuts[0] : alpha.shape[0] - cuts[1], cuts[2] : alpha.shape[1] - cuts[3]]
    return np.rot90(image[window], turns).copy(), np.rot90(alpha[window], turns).copy()


def _pasted(rng: Generator, photographs: list[Labelled], image: np.ndarray, alpha: np.ndarray) -> Labelled:
    """Lay a cut-out over a photograph. Either it is the object, or it hides part of the object."""
    other, truth = photographs[rng.integers(len(photographs))]
    shape = alpha.shape
    other, cover = _moved(rng, resize(other, shape), resize(truth.astype(np.float32), shape), rng.uniform(0.7, 1.1), 0)
    if rng.random() < 0.35:
        shift = (rng.uniform(-0.5, 0.5, 2) * shape).astype(int)
        other, cover = np.roll(other, shift, (0, 1)), np.roll(cover, shift, (0, 1))
    cover = blur(cv2.erode(cover, np.ones((3, 3), np.uint8)), between(rng, 0.4, 1.2))
    return composite(image, other, cover), cover if rng.random() < 0.6 else alpha * (1 - cover)


def _rescaled(rng: Generator, image: np.ndarray, alpha: np.ndarray) -> Labelled:
    """Small objects are common, and so are photographs with more pixels than detail."""
    zoom = pick(rng, {1: 70, between(rng, 0.1, 0.85): 22, between(rng, 1.15, 2): 8})
    shape = max(8, round(alpha.shape[0] * zoom)), max(8, round(alpha.shape[1] * zoom))
    return resize(image, shape), resize(blur(alpha, 0.7) if zoom > 1 else alpha, shape)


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


def surface(rng: Generator, photographs: list[Labelled], shape: tuple[int, ...]) -> np.ndarray:
    """A flat colour, a shaded one, a mottled one, or a piece of a photograph."""
    kind = pick(rng, {"flat": 4, "shaded": 2, "mottled": 2, "photograph": 3})
    if kind == "photograph":
        image = photographs[rng.integers(len(photographs))][0]
        top, left = rng.integers(0, 60, 2)
        return resize(image[top:, left:], shape).copy()
    color = np.broadcast_to(rng.uniform(10, 245, 3).astype(np.float32), (*shape, 3))
    if kind != "flat":
        wavelength = between(rng, 60, 200) if kind == "shaded" else between(rng, 2, 20)
        color = color + field(rng, shape, wavelength)[..., None] * rng.normal(15, 12, 3).astype(np.float32)
    return color.clip(0, 255).astype(np.uint8)


def drawn(rng: Generator, photographs: list[Labelled]) -> Labelled:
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
    return with_noise(rng, image, between(rng, 1, 28) * (rng.random() < 0.85), grey), truth


def _cells(rng: Generator) -> Labelled:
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
    return with_noise(rng, image, between(rng, 0.01, 0.1) * np.abs(stain).mean(), grey), truth > 0


def cut_out(image: np.ndarray, truth: np.ndarray) -> Labelled:
    """The object alone, with its alpha kept off the old background's pixels."""
    box = bounds(truth)
    alpha = cv2.erode(truth[box].astype(np.float32), np.ones((2, 2), np.uint8), borderValue=0)
    return image[box], alpha
