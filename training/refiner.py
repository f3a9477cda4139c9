"""Samples for the two networks of the adaptive refiner."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from regioncli import networks
from regioncli.geometry import resize, widen
from regioncli.refining import edges
from regioncli.refining.adaptive import outlines
from regioncli.refining.colors import Contrast
from regioncli.refining.scales import OBJECT_SIZE, working_view
from regioncli.settings.adaptive import AdaptiveSettings
from training.chance import between, blur, field
from training.data import Stills
from training.mistakes import displaced, roughened
from training.samples import Sample, pack, random_window
from training.scenes import drawn, still

OUTLINE_SIDE = 176
EDGE_SIDE = 64


def refiner_samples(stills: Stills, settings: AdaptiveSettings, rng: Generator) -> Iterator[Sample]:
    """One scene with a few rough masks: each pass of the first stage, and patches of the second."""
    image, truth = still(rng, stills)
    if not 30 < np.count_nonzero(truth) < 0.97 * truth.size:
        return
    for _ in range(3):
        rough, is_box = roughened(rng, image, truth)
        if np.count_nonzero(rough > 127) < 12:
            continue
        view = working_view(rough > 127, OBJECT_SIZE * between(rng, 0.8, 1.25))
        rgb, exact, rough = image[view.window], truth[view.window].astype(np.float32), rough[view.window]
        # Views of many small objects are large: a part of one teaches as much.
        part = random_window(rng, view.shape, OUTLINE_SIDE + 48)
        part = widen(part, 0, view.shape)
        target, estimate = resize(exact, view.shape)[part], None
        outline = next(outlines(rgb, resize(rough, view.shape), [part], settings, is_box))
        passes = rng.choice([1, 2, 3], p=[0.35, 0.5, 0.15])
        for number in range(passes):
            channels = outline.channels(estimate)
            window = random_window(rng, target.shape, OUTLINE_SIDE)
            yield pack("outline", channels[:, *window], [target[window]])
            if number < passes - 1:
                estimate = networks.fuse(outline.network, channels)
        if settings.features == "default" and target.shape == view.shape:
            shapes = edges.finer_shapes(view.shape, exact.shape)
            if estimate is not None:
                yield from _edge_samples(rng, *(resize(array, shapes[0]) for array in (rgb, exact, rough)), estimate)
            elif rng.random() < 0.6:
                yield from _edge_samples(rng, rgb, exact, rough, _as_from_a_coarser_scale(rng, exact))


def fine_scale_samples(stills: Stills, rng: Generator) -> Iterator[Sample]:
    """The last scales of a large image. Photographs' truth is too coarse for them, so the scene is drawn."""
    image, truth = drawn(rng, stills.photographs)
    if np.count_nonzero(truth) > 100:
        exact = truth.astype(np.float32)
        rough = displaced(rng, truth, between(rng, 0.1, 30), between(rng, 30, 200)) > 0.5
        for _ in range(2):
            yield from _edge_samples(rng, image, exact, rough * np.uint8(255), _as_from_a_coarser_scale(rng, exact))


def _edge_samples(
    rng: Generator, rgb: np.ndarray, truth: np.ndarray, rough: np.ndarray, estimate: np.ndarray
) -> Iterator[Sample]:
    prior = resize(edges.to_bytes(estimate), truth.shape)
    unrelated = rng.random() < 0.2
    apart = edges.UNRELATED if unrelated else edges.disagreement(prior, rough)
    places, contrast = np.flatnonzero(edges.undecided(prior)), Contrast.fit(rgb)
    for place in rng.choice(places, 4) if len(places) else ():
        row, column = np.array(divmod(place, truth.shape[1])) + rng.integers(-16, 17, 2)
        rows, columns = widen((slice(row, row), slice(column, column)), EDGE_SIDE // 2, truth.shape)
        window = tuple(slice(side.start, side.stop - (side.stop - side.start) % 8) for side in (rows, columns))
        if min(truth[window].shape) >= 16:
            given = (prior if unrelated else rough)[window]
            step = np.sqrt(prior.size / estimate.size)
            yield pack(
                "edge", edges.edge_channels(contrast(rgb[window]), prior[window], given, step, apart), [truth[window]]
            )


def _as_from_a_coarser_scale(rng: Generator, truth: np.ndarray) -> np.ndarray:
    """What the second stage would hand on to its next scale: nearly right, and mostly softer where it is less so."""
    step = between(rng, 1.7, 3.3)
    small = resize(truth, (max(4, round(truth.shape[0] / step)), max(4, round(truth.shape[1] / step))))
    error = between(rng, 0.25, 0.8)
    moved = blur(displaced(rng, small, error, between(rng, 3, 12)), error * between(rng, 0.8, 1.6))
    if rng.random() < 0.4:  # sure of itself, but without the detail
        moved = blur(np.float32(blur(moved, between(rng, 0.7, 2.5)) > 0.5), between(rng, 0.4, 0.9))
    return (moved + 0.3 * field(rng, moved.shape, 6) * moved * (1 - moved)).clip(0, 1)
