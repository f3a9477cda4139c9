"""What the refiner's networks are shown."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from regioncli.geometry import resize
from regioncli.learning import samples
from regioncli.learning.randomness import between, blur, field
from regioncli.learning.rough_masks import displaced
from regioncli.learning.samples import Sample
from regioncli.networks import Weights
from regioncli.refining.deep import Tokens
from regioncli.refining.edges import to_bytes
from regioncli.refining.scales import working_view
from training.data import Corpus
from training.scenes import EXACT_EDGES, MORE_OBJECTS, drawn, faint, still


def outline_samples(corpus: Corpus, rng: Generator, weights: Weights) -> Iterator[Sample]:
    scene = still(rng, corpus)
    for prompt in samples.prompts(rng, scene, 2):
        yield from samples.outline_samples(rng, scene, prompt, weights)


def edge_samples(corpus: Corpus, rng: Generator, weights: Weights) -> Iterator[Sample]:
    """Photographs' ground truth is too coarse for the last scales of a large image, so drawn scenes stand in there."""
    if rng.random() < 0.8:
        scene = still(rng, corpus, EXACT_EDGES)
        for prompt in samples.prompts(rng, scene, 2):
            yield from samples.edge_samples(rng, scene, prompt, weights, 4)
        return
    scene = drawn.shapes(rng, corpus) if rng.random() < 0.6 else faint.lesion(rng, corpus)
    if scene.truth.sum() > 100:
        for _ in range(2):
            rough = displaced(rng, scene.truth, between(rng, 0.1, 30), between(rng, 30, 200)) > 0.5
            estimate = to_bytes(_as_from_a_coarser_scale(rng, scene.truth))
            yield from samples.edge_patches(rng, scene.image, scene.truth, rough * np.uint8(255), estimate, 4)


def _as_from_a_coarser_scale(rng: Generator, truth: np.ndarray) -> np.ndarray:
    """What the second stage would hand on to its next scale: nearly right, and mostly softer where it is less so."""
    step = between(rng, 1.7, 3.3)
    small = resize(truth, (max(4, round(truth.shape[0] / step)), max(4, round(truth.shape[1] / step))))
    error = between(rng, 0.25, 0.8)
    moved = blur(displaced(rng, small, error, between(rng, 3, 12)), error * between(rng, 0.8, 1.6))
    if rng.random() < 0.4:  # sure of itself, but without the detail
        moved = blur(np.float32(blur(moved, between(rng, 0.7, 2.5)) > 0.5), between(rng, 0.4, 0.9))
    return (moved + 0.3 * field(rng, moved.shape, 6) * moved * (1 - moved)).clip(0, 1)


def deep_samples(corpus: Corpus, model: str | None, rng: Generator, weights: Weights) -> Iterator[Sample]:
    """The tokens cost more than all else, so several rough masks share those of one window."""
    scene = still(rng, corpus, MORE_OBJECTS)
    inside = scene.truth > 0.5
    if not inside.any():
        return
    view = working_view(inside, reach=1.6)
    scene = scene.mapped(lambda array: array[view.window])
    tokens = Tokens(scene.image, view.shape, model, most=600)
    prompts = [*samples.prompts(rng, scene, 3), *samples.prompts(rng, replace(scene, rough=None), 2)]
    if scene.rough is not None:
        prompts += samples.prompts(rng, replace(scene, rough=displaced(rng, scene.rough, 1.5, 40)), 1)
    for prompt in prompts:
        yield from samples.outline_samples(rng, scene, prompt, weights, tokens)
