"""Scenes from the labelled photographs and micrographs."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from regioncli.geometry import bounds, signed_distance, widen
from regioncli.learning.randomness import as_jpeg, between, blur, color_change, composite, field, pick, with_noise
from regioncli.learning.scenes import Scene
from training.data import Corpus, Labelled, Pair
from training.segmenter import log_odds_of, real_rough


def _any(rng: Generator, pairs: list[Pair]) -> Pair:
    return pairs[rng.integers(len(pairs))]


def _object(rng: Generator, corpus: Corpus, pair: Pair, zoom: float = 1) -> Scene:
    image, truth = pair.read()
    scene = Scene(image, np.float32(truth > 127), parts=True, box_share=0.1).scaled(zoom)
    if rng.random() < 0.75:
        return replace(scene, rough=real_rough(rng, corpus, pair, scene.image, scene.truth > 0.5))
    return scene


def photograph(rng: Generator, corpus: Corpus) -> Scene:
    scene = _varied(rng, _object(rng, corpus, _any(rng, corpus.photographs.pairs)))
    if rng.random() < 0.04:  # the ground around an object is a class too
        neighbors = scene.truth if rng.random() < 0.7 else None
        scene = Scene(scene.image, 1 - scene.truth, neighbors, None if scene.rough is None else 1 - scene.rough, True)
    return _filmed(rng, _rescaled(rng, scene))


def cut_by_teacher(rng: Generator, corpus: Corpus) -> Scene:
    """A strong network's mask: crisp and mostly right, with a part missed or frayed."""
    pair = _any(rng, corpus.box_prompted)
    image, truth = pair.read()
    answer = log_odds_of(cv2.imread(str(corpus.box_answer_path(pair)))[..., rng.integers(3)])
    rough = np.float32(cv2.resize(answer, truth.shape[::-1]) > rng.normal(0, 0.4))
    scene = _filmed(rng, _rescaled(rng, _varied(rng, Scene(image, np.float32(truth > 127), None, rough, True, 0.1))))
    return replace(scene, rough=np.float32(scene.rough > 0.5))


def frame(rng: Generator, corpus: Corpus) -> Scene:
    pair = _any(rng, corpus.sequences[rng.integers(len(corpus.sequences))].pairs[::2])
    scene = _object(rng, corpus, pair, rng.uniform(0.5, 1))
    return _filmed(rng, _varied(rng, _around(rng, scene)))


def crowd(rng: Generator, corpus: Corpus) -> Scene:
    """Cut-outs, often of one kind, laid over a photograph's own object. Any of them may be the region."""
    index = int(rng.integers(len(corpus.photographs)))
    image, truth = corpus.photographs[index]
    ids, size = truth.astype(np.uint8), np.sqrt(truth.sum() + 400)
    for number in range(2, pick(rng, {3: 5, 4: 3, 6: 2})):
        other = corpus.photographs[index + pick(rng, {0: 1, 1: 2, 2: 2, int(rng.integers(3, 9000)): 4})]
        picture, alpha = cut_out(*other) if rng.random() < 0.8 else _panel(rng, other[0])
        zoom = size * between(rng, 0.25, 1.1) / np.sqrt(alpha.sum() + 1)
        centre = np.array([np.mean([side.start, side.stop]) for side in bounds(truth)[::-1]])
        matrix = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 10), min(zoom, 1.5))
        matrix[:, 0] *= rng.choice([-1, 1])
        matrix[:, 2] = centre + rng.normal(0, (0.6, 0.35)) * size - matrix[:, :2] @ alpha.shape[::-1] / 2
        picture = cv2.warpAffine(
            blur(picture, 0.3 / zoom) if zoom < 0.7 else picture, matrix, ids.shape[::-1], borderMode=1
        )
        alpha = blur(cv2.warpAffine(alpha, matrix, ids.shape[::-1]), between(rng, 0.4, 1))
        image, ids[alpha > 0.5] = composite(image, picture, alpha), number
    scene = _one_id(rng, as_jpeg(image, int(rng.integers(50, 95))), ids, with_ground=0.05)
    return _filmed(rng, _rescaled(rng, _varied(rng, scene)))


def _panel(rng: Generator, image: np.ndarray) -> Labelled:
    """A book, a screen or a sign: four corners around anything."""
    height, width = (int(side * between(rng, 0.2, 1)) for side in image.shape[:2])
    corners = np.abs([[0, 0], [1, 0], [1, 1], [0, 1]] - rng.random((4, 2)) * between(rng, 0.02, 0.3)) * (width, height)
    return image[:height, -width:], cv2.fillPoly(np.zeros((height, width), np.float32), [corners.astype(np.int32)], 1)


def garment(rng: Generator, corpus: Corpus) -> Scene:
    scene = _around(rng, _one_id(rng, *_any(rng, corpus.clothing).read(), with_ground=0.03))
    return _filmed(rng, _varied(rng, scene.scaled(min(between(rng, 0.2, 1), 400 / max(scene.truth.shape)))))


def segment(rng: Generator, corpus: Corpus) -> Scene:
    """A class in a label map need not be the subject of its picture."""
    image, ids = _any(rng, corpus.segmented).read()
    return _filmed(rng, _rescaled(rng, _varied(rng, _one_id(rng, image, ids.astype(np.int32) + 1, with_ground=0))))


def thing(rng: Generator, corpus: Corpus) -> Scene:
    """Something in a room or a street, model-labelled. The labels are coarse, so the scene is seldom at full size."""
    scene = _around(rng, _one_id(rng, *_any(rng, corpus.model_labelled).read(), with_ground=0, by_area=0.1))
    scene = _filmed(rng, _varied(rng, scene).scaled(between(rng, 0.4, 1)))
    return replace(scene, box_share=0.4)


def micrograph(rng: Generator, corpus: Corpus) -> Scene:
    image, ids = _any(rng, corpus.micrographs).read()
    top, left = (rng.integers(max(side - 256, 0) + 1) for side in ids.shape)
    image, ids = (array[top : top + 256, left : left + 256] for array in (image, ids))
    scene = Scene(image, np.float32(ids > 0)) if rng.random() < 0.65 else _one_id(rng, image, ids, with_ground=0)
    scene = scene.moved(rng, between(rng, 0.75, 1.6), rng.uniform(0, 360)) if rng.random() < 0.6 else scene
    scene = scene.turned(rng, upright=0).with_gamma(between(rng, 0.6, 1.4))
    image = 255 - scene.image if rng.random() < 0.15 else scene.image
    truth = np.float32(as_someone_else_draws(rng, scene.truth > 0.5))
    return _filmed(rng, replace(scene, image=image, truth=truth, parts=False, box_share=0.04))


def _one_id(rng: Generator, image: np.ndarray, ids: np.ndarray, with_ground: float, by_area: float = 0.3) -> Scene:
    """One id as the region. The others are its neighbours, 0 among them in a map that fills the image, or unknown."""
    numbers, areas = np.unique(ids[::2, ::2], return_counts=True)
    chosen = ids == pick(
        rng, dict(zip(numbers, areas**by_area * np.where(numbers, 1, with_ground) + 1e-9, strict=True))
    )
    neighbors = pick(rng, {0: 4, 1: 4, 2: 2})
    neighbors = (None, np.float32((ids > 0) & ~chosen), np.float32(~chosen))[neighbors]
    return Scene(image, np.float32(chosen), neighbors, parts=True, box_share=0.16)


def _around(rng: Generator, scene: Scene) -> Scene:
    inside = scene.truth > 0.5
    window = widen(bounds(inside), int(0.6 * np.sqrt(inside.sum()) + rng.integers(40, 80)), inside.shape)
    return scene.mapped(lambda array: array[window])


def as_someone_else_draws(rng: Generator, truth: np.ndarray) -> np.ndarray:
    """People take more or less of a soft halo, so there a mask that is nearly right knows better than the image."""
    if rng.random() < 0.5 or not truth.any():
        return truth
    offset = rng.normal(0.3, 0.6) + rng.uniform(0, 0.9) * field(rng, truth.shape, between(rng, 10, 50))
    distance = signed_distance(truth)
    return blur(distance - 0.5 * np.sign(distance), 0.6) + offset.clip(-0.8, 3) > 0


def _varied(rng: Generator, scene: Scene) -> Scene:
    if rng.random() < 0.45:
        scene = scene.moved(rng, between(rng, 0.9, 1.35), rng.normal(0, 12), strain=0.06)
    # A little off each side moves the pixel grid; more cuts the object.
    height, width = scene.truth.shape
    cuts = (rng.random(4) ** 3 * (0.4 if rng.random() < 0.2 else 0.04) * min(height, width)).astype(int)
    return scene.mapped(lambda array: array[cuts[0] : height - cuts[1], cuts[2] : width - cuts[3]]).turned(rng, 0.92)


def _rescaled(rng: Generator, scene: Scene) -> Scene:
    """Small objects are common, and so are photographs with more pixels than detail."""
    zoom = pick(rng, {1: 68, between(rng, 0.09, 0.8): 27, between(rng, 1.15, 1.8): 5})
    return (replace(scene, truth=blur(scene.truth, 0.7)) if zoom > 1 else scene).scaled(zoom)


def _filmed(rng: Generator, scene: Scene) -> Scene:
    change = color_change(rng) if rng.random() < 0.7 else np.eye(3, 4)
    image = cv2.transform(scene.image, change)
    if rng.random() < 0.08:
        image = with_noise(rng, image, between(rng, 2, 14), grey=np.allclose(change[0], change[1]))
    if rng.random() < 0.12:
        image = as_jpeg(image, int(rng.integers(45, 95)))
    return replace(scene, image=image, truth=np.float32(scene.truth > 0.5))


def cut_out(image: np.ndarray, truth: np.ndarray) -> Labelled:
    """The object alone, with its alpha kept off the old background's pixels."""
    truth = truth if truth.any() else ~truth
    box = bounds(truth)
    return image[box], cv2.erode(truth[box].astype(np.float32), np.ones((2, 2), np.uint8), borderValue=0)
