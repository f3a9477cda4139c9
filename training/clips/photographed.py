"""Clips with their truth: photographs set in motion, and real sequences played in other ways."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from regioncli.geometry import View, resize, widen
from regioncli.learning.randomness import as_jpeg, between, blur, color_change, composite, field, pick, with_noise
from training.data import Labelled, Photographs
from training.scenes.drawn import drawn_shape, surface
from training.scenes.photographed import cut_out

Clip = Callable[[int], Labelled]
"""Renders the frame of a given number, and its truth."""
SHAPE = 240, 416


class Wander:
    """Values that drift smoothly from zero, by about `speed` a frame and at most about `reach`."""

    def __init__(self, rng: Generator, shape: tuple[int, ...], speed: float, reach: float) -> None:
        self.rates = speed / reach * np.exp(rng.normal(0, 0.5, (2, *shape)))
        self.phases = rng.uniform(0, 7, (2, *shape))
        self.reach = 0.7 * reach

    def __call__(self, time: float) -> np.ndarray:
        return self.reach * (np.sin(self.rates * time + self.phases) - np.sin(self.phases)).sum(axis=0)


@dataclass
class Layer:
    """A picture that travels, turns, grows, bends and changes its shade. Without an alpha it fills the frame."""

    picture: np.ndarray
    alpha: np.ndarray | None
    centre: np.ndarray
    travel: Wander
    pose: Wander
    bend: Wander
    shade: Wander
    zoom: float = 1
    shadow: np.ndarray | None = None

    def coordinates(self, time: float, camera: np.ndarray, shape: tuple[int, ...]) -> tuple[tuple, list] | None:
        """The window that the layer covers, and for each pixel of it the place in the picture."""
        turn, growth, squeeze = self.pose(time)
        centre, zoom = self.centre + self.travel(time) + camera, self.zoom * np.exp(growth)
        window = slice(0, shape[0]), slice(0, shape[1])
        if self.alpha is not None:
            column, row = centre.astype(int)
            radius = int(0.7 * zoom * max(self.alpha.shape)) + 4
            window = widen((slice(row, row), slice(column, column)), radius, shape)
            if any(side.stop - side.start < 2 for side in window):
                return None
        rows, columns = (grid.astype(np.float32) for grid in np.ogrid[window])
        across, down = (columns - float(centre[0])) / float(zoom), (rows - float(centre[1])) / float(zoom)
        cos, sin, stretch = float(np.cos(0.6 * turn)), float(np.sin(0.6 * turn)), float(np.exp(0.6 * squeeze))
        places = [(cos * across + sin * down) * stretch, cos * down - sin * across]
        bends = self.bend(time).astype(np.float32)
        return window, [
            place + side / 2 + cv2.resize(bend, place.shape[::-1], interpolation=cv2.INTER_CUBIC)
            for place, side, bend in zip(places, self.picture.shape[1::-1], bends, strict=True)
        ]

    def draw(self, time: float, camera: np.ndarray, frame: np.ndarray, truth: np.ndarray, is_object: bool) -> None:
        placed = self.coordinates(time, camera, truth.shape)
        if placed is None:
            return
        window, places = placed
        picture = cv2.remap(self.picture, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        light, *tint = self.shade(time)
        picture = cv2.transform(picture, np.diag(np.exp(light + 0.25 * np.array(tint))))
        alpha = blur(cv2.remap(self.alpha, *places, cv2.INTER_LINEAR), 0.5)
        smear = np.abs(self.travel(time + 0.2) - self.travel(time - 0.2)).astype(int) | 1
        if smear.max() > 1:
            picture, alpha = cv2.blur(picture, smear.tolist()), cv2.blur(alpha, smear.tolist())
        if self.shadow is not None:
            frame[window] = frame[window] * (1 - cv2.remap(self.shadow, *places, cv2.INTER_LINEAR))[..., None]
        frame[window] = composite(frame[window], picture, alpha)
        truth[window] = np.where(alpha > 0.5, is_object, truth[window])


def _sprite(rng: Generator, source: Labelled, size: float, centre: np.ndarray, speed: float, rigid: bool) -> Layer:
    picture, alpha = source
    zoom = size / np.sqrt(alpha.sum() + 1)
    shape = max(4, round(alpha.shape[0] * zoom)), max(4, round(alpha.shape[1] * zoom))
    step = 1 if rng.random() < 0.5 else -1
    picture, alpha = (np.ascontiguousarray(resize(array, shape)[:, ::step]) for array in (picture, alpha))
    shadow = None
    if not rigid and rng.random() < 0.35:
        picture, alpha, shadow = _with_shadow(rng, picture, alpha)
    suppleness = size * (0.002 if rigid else between(rng, 0.02, 0.14))
    return Layer(
        picture,
        alpha,
        centre,
        travel=Wander(rng, (2,), speed, between(rng, 25, 130)),
        pose=Wander(rng, (3,), between(rng, 0.003, 0.06), between(rng, 0.1, 0.7)),
        bend=Wander(rng, (2, 7, 7), suppleness * between(rng, 0.1, 0.4), suppleness),
        shade=Wander(rng, (4,), between(rng, 0.003, 0.04), between(rng, 0.04, 0.3)),
        shadow=shadow,
    )


def _with_shadow(rng: Generator, picture: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make room at the feet for the shadow, which moves with the object and is no part of it."""
    height, width = alpha.shape
    room = (0, height // 3), (width // 4, width // 4)
    picture, alpha = np.pad(picture, (*room, (0, 0)), "edge"), np.pad(alpha, room)
    lean, length = rng.normal(0, 0.3), rng.choice([-1, 1]) * between(rng, 0.08, 0.4)
    cast = np.array([[1, lean, -lean * height], [0, length, height * (rng.uniform(0.94, 1.04) - length)]])
    shadow = blur(cv2.warpAffine(alpha, cast, alpha.shape[::-1]), between(rng, 0.5, 3))
    return picture, alpha, shadow * rng.uniform(0.3, 0.85)


def _foliage(rng: Generator, photographs: Photographs) -> Labelled:
    """Something to pass in front: smoke too thin to hide anything, bars, or leaves with gaps."""
    shape = 200, 200
    if rng.random() < 0.2:
        fading = np.sqrt(np.outer(*[np.hanning(200).astype(np.float32)] * 2))
        thickness = ((1 + 0.4 * field(rng, shape, 40)) * fading).clip(0, 0.49)
        return np.full((*shape, 3), rng.integers(150, 240), np.uint8), thickness
    if rng.random() < 0.5:
        alpha = np.zeros(shape, np.float32)
        for column in rng.integers(30, 170, rng.integers(1, 4)).tolist():
            cv2.line(alpha, (column, 0), (column + int(rng.normal(0, 15)), 199), 1, int(between(rng, 2, 40)))
    else:
        alpha = field(rng, shape, between(rng, 3, 14)) + field(rng, shape, 60) > rng.uniform(0.3, 1.2)
    return surface(rng, photographs, shape), alpha.astype(np.float32)


def _passers_by(rng: Generator, photographs: Photographs, like: int, size: float, shape: tuple) -> list[Layer]:
    """Look-alikes (neighbours in the list are often of one kind), strangers and foliage."""
    layers = []
    for _ in range(pick(rng, {0: 2, 1: 4, 2: 3, 3: 1})):
        centre, speed = rng.uniform(0.1, 0.9, 2) * shape[1::-1], between(rng, 1, 10)
        if rng.random() < 0.3:
            source = _foliage(rng, photographs)
            layers.append(_sprite(rng, source, 1.3 * np.sqrt(source[1].sum() + 1), centre, speed, rigid=True))
        else:
            index = pick(rng, {like: 2, like - 1: 2, like - 2: 1, int(rng.integers(len(photographs))): 4})
            layers.append(
                _sprite(rng, cut_out(*photographs[index]), size * between(rng, 0.5, 1.3), centre, speed, False)
            )
    return layers


def animated(rng: Generator, photographs: Photographs, index: int | None = None) -> Clip:
    """A photograph's own object under a moving camera, a cut-out crossing another photograph, or a drawn shape.

    With `index`, it is the cut-out of that photograph.
    """
    kind = pick(rng, {"own": 38, "cut-out": 50, "drawn": 12}) if index is None else "cut-out"
    index = int(rng.integers(len(photographs))) if index is None else index
    middle = np.array(SHAPE[::-1]) / 2
    scenery, scenery_truth = photographs[
        index if kind == "own" else index - pick(rng, {1: 1, 2: 1, int(rng.integers(9000)): 2})
    ]
    if kind == "drawn":
        scenery = surface(rng, photographs, scenery_truth.shape)
    suppleness = between(rng, 1, 12) if kind == "own" else between(rng, 0.3, 3)
    ground = Layer(
        scenery,
        None,
        middle,
        travel=Wander(rng, (2,), 1e-3, 1),
        pose=Wander(rng, (3,), between(rng, 0.001, 0.02), between(rng, 0.05, 0.4)),
        bend=Wander(rng, (2, 7, 10), suppleness * between(rng, 0.05, 0.3), suppleness),
        shade=Wander(rng, (4,), between(rng, 0.002, 0.02), between(rng, 0.02, 0.2)),
        zoom=rng.uniform(0.6, 1) if kind == "own" else rng.uniform(1, 1.4),
    )
    camera = Wander(rng, (2,), between(rng, 0.1, 9), between(rng, 15, 70 if kind == "own" else 200))
    size = between(rng, 14, 120)
    layers = [(layer, False) for layer in _passers_by(rng, photographs, index, size, SHAPE)]
    if kind != "own":
        source = cut_out(*photographs[index])
        if kind == "drawn":
            source = surface(rng, photographs, (96, 96)), drawn_shape(rng, (96, 96))
        target = _sprite(
            rng, source, size, middle * rng.uniform(0.6, 1.4, 2), between(rng, 0.5, 13), rng.random() < 0.2
        )
        layers.insert(max(rng.integers(len(layers) + 1, size=2)), (target, True))
    follows, scenery_alpha = rng.random() < 0.6, scenery_truth.astype(np.float32)
    own_alone = np.pad(scenery_alpha[1:-1, 1:-1], 1)

    def render(time: int) -> Labelled:
        shift = camera(time)
        _, places = ground.coordinates(time, shift, SHAPE)
        border = cv2.BORDER_CONSTANT if kind == "own" else cv2.BORDER_REFLECT
        frame = cv2.remap(scenery, *places, cv2.INTER_LINEAR, borderMode=border, borderValue=cv2.mean(scenery))
        frame = cv2.convertScaleAbs(frame, alpha=np.exp(ground.shade(time)[0]))
        truth = cv2.remap(own_alone, *places, cv2.INTER_LINEAR) > 0.5 if kind == "own" else np.zeros(SHAPE, bool)
        for layer, is_object in layers:
            layer.draw(time, shift * (not (follows and is_object)), frame, truth, is_object)
        return frame, truth

    return filmed(rng, render, noise=between(rng, 1, 14) if kind == "drawn" else 0)


def replayed(rng: Generator, frames: Photographs, photographs: Photographs) -> Clip:
    """A real sequence from any frame, to and fro, faster, smaller, panned, zoomed, turned, and with passers-by."""
    start, pace = rng.integers(2 * len(frames)), pick(rng, {1: 6, 2: 3, 3: 1})
    height, width = frames[0][1].shape
    zoom = pick(rng, {between(rng, 0.45, 0.7): 7, between(rng, 0.15, 0.45): 3})
    narrowing = rng.uniform(0.55, 1) if rng.random() < 0.3 else 1
    shape = round(height * zoom), round(width * zoom * narrowing * between(rng, 0.8, 1.25))
    camera, phases = Wander(rng, (3,), between(rng, 0.02, 0.2), 3), rng.uniform(0, 7, 3)
    nearest = between(rng, 1.2, 2.6) if rng.random() < 0.35 else 1
    turns = rng.integers(4) if rng.random() < 0.12 else 0
    size = np.sqrt(frames[0][1].sum()) * zoom
    layers = _passers_by(rng, photographs, int(rng.integers(len(photographs))), size, shape) * (rng.random() < 0.35)

    def render(time: int) -> Labelled:
        place = (start + time * pace) % (2 * len(frames) - 2)
        image, truth = frames[min(place, 2 * len(frames) - 2 - place)]
        nearness, *pan = 0.5 + 0.5 * np.sin(phases + camera(time))
        sides = np.array([height, width * narrowing]) / nearest**nearness
        corner = (np.array([height, width]) - sides) * pan
        view = View(tuple(slice(round(a), round(a + b)) for a, b in zip(corner, sides, strict=True)), shape)
        image, truth = view.sample(image).copy(), view.sample(truth.view(np.uint8) * np.uint8(255)) > 127
        for layer in layers:
            layer.draw(time, np.zeros(2), image, truth, False)
        return np.rot90(image, turns).copy(), np.rot90(truth, turns).copy()

    return filmed(rng, render, noise=0)


def filmed(rng: Generator, clip: Clip, noise: float) -> Clip:
    """One camera's colours, noise and compression over a whole clip."""
    change, quality = color_change(rng), int(rng.integers(40, 120))
    flicker = between(rng, 0.02, 0.2) * (rng.random() < 0.1)
    noise = noise or (between(rng, 1, 6) if rng.random() < 0.15 else 0)

    def render(time: int) -> Labelled:
        image, truth = clip(time)
        image = cv2.transform(image, change * np.exp(flicker * rng.standard_normal()))
        image = with_noise(rng, image, noise, np.allclose(change[0], change[1])) if noise else image
        return as_jpeg(image, quality) if quality < 92 else image, truth

    return render
