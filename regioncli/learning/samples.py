"""Training samples for the refiner's two networks, made by the code that prepares their inputs at inference."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
from numpy.random import Generator

from regioncli import networks
from regioncli.geometry import Shape, View, resize
from regioncli.learning.randomness import between
from regioncli.learning.rough_masks import rough_neighbors, roughened
from regioncli.learning.scenes import Scene
from regioncli.refining import edges
from regioncli.refining.colors import Contrast
from regioncli.refining.outline import MOST_PASSES, Outline, Prompt, has_settled
from regioncli.refining.scales import OBJECT_SIZE, working_view

Sample = dict[str, np.ndarray]
"""A network's inputs and the ground truth, by name, each (height, width, planes) in signed bytes."""
Tokens = Callable[[View], np.ndarray]
LEVELS = 31
"""Steps to a unit, in a sample."""
EDGE_SIDE = 64
_SIDES = np.array([32, 48, 64, 96, 128, 160, 192, 224])
"""A batch is of one shape, and the fewer shapes there are, the quicker PyTorch is."""
_FEWEST_PIXELS = 10
_SETTLED = 0.12
"""Less than at inference, which makes more samples of later passes."""


def pack(inputs: networks.Inputs, truth: np.ndarray) -> Sample:
    def in_bytes(planes: np.ndarray) -> np.ndarray:
        rows = planes.reshape(len(planes), -1)
        levels = cv2.addWeighted(rows, LEVELS, rows, 0, 0, dtype=cv2.CV_8S)  # saturates at the networks' limit
        return cv2.transpose(levels).reshape(*planes.shape[1:], -1)

    return {name: in_bytes(planes) for name, planes in {**inputs, "truth": truth[None] * 4}.items()}


def unpack(sample: Sample) -> networks.Inputs:
    inputs = {name: planes.transpose(2, 0, 1) for name, planes in sample.items() if name != "truth"}
    return {name: np.ascontiguousarray(planes / np.float32(LEVELS)) for name, planes in inputs.items()}


def prompts(rng: Generator, scene: Scene, count: int) -> Iterator[Prompt]:
    """Up to `count` rough masks for a scene: its real one, and generated ones."""
    truth = scene.truth > 0.5
    for number in range(count if _FEWEST_PIXELS <= np.count_nonzero(truth) < 0.97 * truth.size else 0):
        if scene.rough is not None and not number:
            rough, is_box = edges.to_bytes(scene.rough), False
        else:
            rough, is_box = roughened(rng, scene.image, truth, scene.parts, scene.box_share)
        if np.count_nonzero(rough > 127) < _FEWEST_PIXELS:
            continue
        if scene.neighbors is None or is_box:
            yield Prompt(rough, None, is_box)
        else:
            yield Prompt(rough, rough_neighbors(rng, scene.neighbors > 0.5, truth, rough > 127) * np.uint8(255))


def training_view(rng: Generator, inside: np.ndarray) -> View:
    """About the view that inference takes of a boolean mask or, where that is large, a part of it on the mask."""
    view = working_view(inside, OBJECT_SIZE * between(rng, 0.7, 1), reach=between(rng, 0.85, 1.5))
    places = np.flatnonzero(inside[view.window])
    centre = divmod(int(rng.choice(places)), inside[view.window].shape[1])
    window, shape = [], []
    for side, count, middle in zip(view.window, view.shape, centre, strict=True):
        length = side.stop - side.start
        kept = length if count <= 1.15 * _SIDES[-1] else round(length * _SIDES[-2] / count)
        start = side.start + int(np.clip(middle - rng.uniform(0.2, 0.8) * kept, 0, length - kept))
        window.append(slice(start, start + kept))
        shape.append(int(_SIDES[np.abs(np.log(_SIDES * length / (count * kept))).argmin()]))
    return View((window[0], window[1]), (shape[0], shape[1]))


def outline_samples(
    rng: Generator, scene: Scene, prompt: Prompt, weights: networks.Weights, tokens: Tokens | None = None
) -> Iterator[Sample]:
    """The first pass on one rough mask, and often the later ones that inference would make."""
    view = training_view(rng, prompt.rough > 127)
    small, target = prompt[view.window].resized(view.shape), view.sample(scene.truth)
    outline = Outline(view.sample(scene.image), small, view.zoom, weights, tokens(view) if tokens else None)
    previous, inputs = outline.rough, outline.inputs(None)
    yield pack(inputs, target)
    for _ in range(MOST_PASSES - 1):
        if has_settled(previous, target, _SETTLED) or rng.random() < 0.45:
            return
        estimate = outline.estimate(inputs)
        if has_settled(previous, estimate, _SETTLED):
            return
        previous, inputs = estimate, outline.inputs(estimate)
        yield pack(inputs, target)


def edge_samples(
    rng: Generator, scene: Scene, prompt: Prompt, weights: networks.Weights, count: int
) -> Iterator[Sample]:
    """Patches of each finer scale, around the outline that the networks find on the scale before."""
    view = training_view(rng, prompt.rough > 127)
    outline = Outline(view.sample(scene.image), prompt[view.window].resized(view.shape), view.zoom, weights)
    estimate = edges.to_bytes(outline.solve())
    arrays = [array[view.window] for array in (scene.image, scene.truth, prompt.rough)]
    shapes = edges.finer_shapes(view.shape, arrays[1].shape)
    for shape in shapes:
        rgb, truth, rough = (resize(array, shape) for array in arrays)
        yield from edge_patches(rng, rgb, truth, rough, estimate, count)
        if shape != shapes[-1]:
            estimate = edges.sharpen(rgb, estimate, rough, weights)


def edge_patches(
    rng: Generator, rgb: np.ndarray, truth: np.ndarray, rough: np.ndarray, estimate: np.ndarray, count: int
) -> Iterator[Sample]:
    """`estimate` holds uint8 probabilities of a coarser scale. At times the rough mask is left out, as in tracking."""
    shape: Shape = truth.shape[0], truth.shape[1]
    prior, contrast, unrelated = resize(estimate, shape), Contrast.fit(rgb), rng.random() < 0.12
    apart = edges.UNRELATED if unrelated else edges.disagreement(prior, rough)
    places, step = np.flatnonzero(edges.undecided(prior)), float(np.sqrt(prior.size / estimate.size))
    side = EDGE_SIDE if min(shape) >= EDGE_SIDE else EDGE_SIDE // 2
    for place in rng.choice(places, min(count, prior.size // side**2 + 1)) if len(places) else ():
        corner = np.array(divmod(place, shape[1])) - side // 2 + rng.integers(-16, 17, 2)
        top, left = np.minimum(corner, np.subtract(shape, side)).clip(0).tolist()
        parts = [
            array[top : top + side, left : left + side] for array in (rgb, prior, prior if unrelated else rough, truth)
        ]
        parts = [edges.pad_to_multiple(part, side) for part in parts]
        yield pack({"channels": edges.edge_channels(contrast(parts[0]), parts[1], parts[2], step, apart)}, parts[3])
