"""Clips in which looks do not tell the object from its surroundings, so that motion and shape must carry it."""

import cv2
import numpy as np
from numpy.random import Generator

from regioncli.geometry import Shape
from regioncli.learning.randomness import between, blur, field, pick, with_noise
from training.clips.photographed import Clip, Wander
from training.data import Corpus, Labelled
from training.scenes import drawn, faint, photographed


class Boiling:
    """Smooth noise that forgets itself by about `rate` a frame."""

    def __init__(self, rng: Generator, shape: Shape, wavelength: float, rate: float) -> None:
        self.fields = np.stack([field(rng, shape, wavelength) for _ in range(4)], axis=-1)
        self.rates = rate * np.array([0.8, 0.8, 1.35, 1.35])

    def __call__(self, time: float) -> np.ndarray:
        return self.fields @ (np.sin(self.rates * time + (0, np.pi / 2, 0, np.pi / 2)) / np.sqrt(2)).astype(np.float32)


def _recorded(rng: Generator, render: Clip, grey_share: float) -> Clip:
    """Float32 frames through an instrument with noise, and with a light that may flicker or bleach."""
    grey, noise = rng.random() < grey_share, between(rng, 0.7, 9)
    flicker, bleaching = (
        between(rng, 0.01, 0.1) * (rng.random() < 0.2),
        between(rng, 0.005, 0.06) * (rng.random() < 0.15),
    )

    def record(time: int) -> Labelled:
        image, truth = render(time)
        image = image * np.float32(np.exp(flicker * rng.standard_normal() - bleaching * min(time, 30)))
        return with_noise(rng, image[..., [1, 1, 1]] if grey else image, noise, grey), truth

    return record


def deforming(rng: Generator, corpus: Corpus) -> Clip:
    """A still scene that heaves like tissue, under speckle that comes and goes."""
    kinds = {faint.lesion: 5, faint.patch_of_photograph: 2, drawn.tiling: 3, photographed.micrograph: 2}
    scene = pick(rng, kinds)(rng, corpus)
    shape, truth = scene.truth.shape, scene.truth > 0.5
    _, pieces, boxes, _ = cv2.connectedComponentsWithStats(truth.view(np.uint8))
    truth = np.float32(pieces == 1 + boxes[1:, cv2.CC_STAT_AREA].argmax()) if truth.any() else scene.truth
    size, pace = np.sqrt(truth.sum()) + 4, between(rng, 0.04, 0.5)
    heave = [Boiling(rng, shape, size * between(rng, 0.7, 2), pace) for _ in range(2)]
    amount, drift = (
        float(size * between(rng, 0.01, 0.16)),
        Wander(rng, (2,), size * between(rng, 0.002, 0.08), size / 2),
    )
    speckle, strength = Boiling(rng, shape, between(rng, 1.5, 8), between(rng, 0.1, 1.5)), between(rng, 0.01, 0.2)
    grid = np.indices(shape, np.float32)[::-1]

    def render(time: int) -> Labelled:
        places = [
            axis + amount * each(time) + float(shift)
            for axis, each, shift in zip(grid, heave, drift(time), strict=True)
        ]
        image = scene.image * (1 + strength * speckle(time))[..., None]
        image = cv2.remap(image, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        return image, cv2.remap(truth, *places, cv2.INTER_LINEAR) > 0.5

    return _recorded(rng, render, 0.4)


def touching_cells(rng: Generator, corpus: Corpus) -> Clip:
    """Cells that crawl, change shape and press on each other, all of one texture, with faint rims or a soft glow."""
    radius = between(rng, 9, 55)
    shape = (int(min(6.5 * radius, 250)),) * 2
    count, pace = int(rng.integers(3, 10)), between(rng, 0.07, 0.6)
    turns = rng.uniform(0, 7) + 2.4 * np.arange(count)
    homes = shape[0] / 2 + radius * rng.uniform(0.95, 1.35) * np.sqrt(np.arange(count) * 1.3)[
        :, None
    ] * np.column_stack([np.cos(turns), np.sin(turns)])
    crawl, swell = Wander(rng, (count, 2), pace * radius * 0.4, 0.7 * radius), Wander(rng, (count, 3), 0.2 * pace, 0.22)
    radii = radius * rng.uniform(0.8, 1.25, (count, 1)) * rng.uniform(0.75, 1.3, (count, 2))
    bends = [Boiling(rng, shape, radius * between(rng, 0.7, 1.6), pace * between(rng, 0.7, 2.5)) for _ in range(2)]
    grains = [Boiling(rng, shape, radius * between(rng, 0.02, 0.25) + 1, between(rng, 0.15, 1.8)) for _ in range(2)]
    broken, bending = Boiling(rng, shape, radius * 0.8, pace * 2), radius * rng.uniform(0.05, 0.25)
    glows, relief = rng.random() < 0.25, rng.normal(0, 1, 2) * (rng.random() < 0.6)
    fill = between(rng, 25, 130) if glows else rng.normal(0, 6)
    shades = fill * np.exp(rng.normal(0, 0.2, count))
    rim, grain = rng.choice([-1, 1]) * between(rng, 5, 40) * (not glows), between(rng, 4, 24)
    ground = (rng.uniform(8, 40) if glows else rng.uniform(70, 160)) + field(rng, shape, between(rng, 5, 90)) * between(
        rng, 1, 8
    )
    tint, softness = rng.uniform(0.6, 1.1, 3).astype(np.float32), between(rng, 0.7, 1 + 0.06 * radius)
    # Granules gather and scatter, and a cell's whole look changes as it spreads or rounds up.
    granules, unevenness = Boiling(rng, shape, radius * between(rng, 0.4, 1), pace * 3), rng.uniform(0, 0.9)
    looks, debris = Wander(rng, (count + 1,), between(rng, 0.02, 0.35), 0.7), rng.uniform(0, 0.6) * (not glows)
    rows, columns = np.indices(shape, np.float32)

    def render(time: int) -> Labelled:
        centres, swelling = np.float32(homes + crawl(time)), swell(time)
        places = np.stack([columns + bending * bends[0](time), rows + bending * bends[1](time)]).astype(np.float32)
        scales = np.float32(radii * np.exp(swelling[:, :2]))
        distances = np.square((places - centres[..., None, None]) / scales[..., None, None]).sum(axis=1)
        ids = distances.argmin(axis=0)
        ids = np.where(distances.min(axis=0) < 1, ids + 1, 0)
        inner = cv2.GaussianBlur(drawn.borders(ids), (0, 0), 0.7)
        own = places - (centres - np.float32(homes) + 9 * np.arange(count, dtype=np.float32)[:, None])[
            ids - 1
        ].transpose(2, 0, 1)
        texture = cv2.remap(
            grains[0](time) + 0.6 * grains[1](time), *own, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
        )
        height = np.tanh(inner / (2 * softness)) * (ids > 0)
        slope = relief[0] * cv2.Sobel(height, -1, 1, 0) + relief[1] * cv2.Sobel(height, -1, 0, 1)
        edge = (np.exp(-np.square(inner / (1.5 * softness))) + 0.5 * softness * slope) * (
            0.7 + 0.5 * broken(time)
        ).clip(0, 1)
        vigour = np.float32(np.exp(looks(time)))[ids]
        texture *= grain * vigour * np.exp(unevenness * (granules(time) - 0.5))
        image = ground + height * shades[ids - 1] + np.maximum(height, debris) * texture + rim * vigour * edge
        return blur(np.float32(image), 0.7)[..., None] * tint, ids == 1

    return _recorded(rng, render, 0.85)


def slices(rng: Generator, corpus: Corpus) -> Clip:
    """Through a volume: a blob that changes shape from slice to slice, shrinks and ends, among others like it."""
    radius, depth = between(rng, 7, 45), between(rng, 3, 18)
    shape = (int(min(radius * rng.uniform(4.5, 8), 240)),) * 2
    grounds = [faint.ground(rng, corpus.photographs, shape) for _ in range(2)]
    grounds[1] += np.float32(cv2.mean(grounds[0])[:3]) - np.float32(cv2.mean(grounds[1])[:3])
    pace, first = rng.uniform(0.6, 2) / depth, rng.uniform(-0.5, 0.3)
    lumps, frills, tissue, others = (
        Boiling(rng, shape, radius * wavelength + 1, pace * speed)
        for wavelength, speed in ((rng.uniform(0.9, 1.6), 1), (0.35, 2), (between(rng, 0.15, 0.7), 2.5), (1.6, 0.8))
    )
    drift, stretch = Wander(rng, (2,), 0.25 * radius / depth, 0.4 * radius), rng.uniform(0.7, 1.4)
    lumpiness, softness, blunt = rng.uniform(0.05, 0.3), between(rng, 0.02, 0.25), rng.uniform(0.3, 0.7)
    contrast = np.float32(rng.choice([-1, 1, 1]) * between(rng, 12, 100) * rng.normal(0.8, 0.45, 3))
    mottling, rivalry = np.float32(between(rng, 2, 16) * rng.normal(0.8, 0.4, 3)), rng.uniform(0, 0.9)
    rows, columns = np.indices(shape, np.float32) - shape[0] / 2

    def render(time: int) -> Labelled:
        z, (across, down) = first + time / depth, drift(time).tolist()
        reach = max(1 - z * z, 0) ** blunt if abs(z) < 1 else 1 - abs(z) - 0.5
        inward = reach * (1 + lumpiness * (lumps(time) + 0.3 * frills(time)))
        inward = np.float32(inward - np.hypot((columns - across) * stretch, (rows - down) / stretch) / radius)
        seen = (0.5 + 0.5 * np.tanh(inward / softness + 0.5 * tissue(time))) * min(1, 0.3 + 1.5 * max(reach, -0.2))
        seen = np.maximum(
            seen, rivalry * (0.5 + 0.5 * np.tanh((others(time) - 1.1) / (2 * softness))) * (inward < -0.3)
        )
        share = 0.5 + 0.5 * float(np.sin(pace * time))
        image = cv2.addWeighted(grounds[0], share, grounds[1], 1 - share, 0) + tissue(time)[..., None] * mottling
        return image + np.float32(seen)[..., None] * contrast, inward > 0

    return _recorded(rng, render, 0.55)


def arena(rng: Generator, corpus: Corpus) -> Clip:
    """Animals of one kind, seen from above, on paths that cross. Where two overlap, the pixels are both's."""
    length = between(rng, 5, 26)
    shape = (int(min(14 * length, 240)),) * 2
    count, speed = pick(rng, {1: 1, 2: 4, 4: 3}), length * between(rng, 0.08, 0.7)
    meeting, headings = rng.uniform(5, 13, count), rng.uniform(0, 7, count)
    velocities = speed * rng.uniform(0.6, 1.3, (count, 1)) * np.column_stack([np.cos(headings), np.sin(headings)])
    velocities[1:] *= rng.random((count - 1, 1)) < 0.85
    meeting[1:2], misses = meeting[0], rng.normal(0, 0.5 * length, (count, 2))
    wander = Wander(rng, (count, 2), speed * between(rng, 0.02, 0.5), 2 * length)
    ground = faint.ground(rng, corpus.photographs, shape)
    ground = ground.mean((0, 1)) + (ground - ground.mean((0, 1))) * between(rng, 0.05, 1)
    color = np.float32(
        ground.mean((0, 1)) + rng.choice([-1, -1, 1]) * between(rng, 15, 130) + rng.normal(0, 12, 3)
    ).clip(0, 255)
    axes, turning = (length, length * rng.uniform(0.35, 1)), rng.random() < 0.7

    def render(time: int) -> Labelled:
        image, truth = ground.copy(), None
        for place, heading in zip(
            shape[0] / 2 + misses + velocities * (time - meeting)[:, None] + wander(time), headings, strict=True
        ):
            box = tuple(2 * place), tuple(np.multiply(axes, 4 * 0.7)), np.degrees(heading) * turning
            alpha = cv2.resize(cv2.ellipse(np.zeros(np.multiply(shape, 2), np.float32), box, 1, -1), shape[::-1])
            truth = alpha > 0.5 if truth is None else truth
            image += (color - image) * blur(alpha, 0.6)[..., None]
        return image, truth

    return _recorded(rng, render, 0.6)
