"""The tracker's small embedding: two views of one object, far apart in time, and what the large model sees in them."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from regioncli import networks
from regioncli.density import backbone
from regioncli.geometry import View, bounds, shape_of, widen
from regioncli.refining.colors import Contrast
from training.chance import between, field
from training.clips import animated
from training.data import Labelled
from training.samples import FULL, Sample, pack
from training.unet import UNet

SIDE = 144
_TOKEN_SIDE = 8
_TEACHING_SHARE = 0.5
_COLORS, _RGB, _TAUGHT, _MAPS = slice(0, 6), slice(6, 12), slice(6, 18), slice(18, 22)
"""The planes of a sample. Two views' tokens, of 384 numbers for 8 x 8 pixels, take the place of their RGB."""
PLANES = _MAPS.stop


def matching_samples(photographs: list[Labelled], rng: Generator) -> Iterator[Sample]:
    """No real video is used, so that the sequences held back from the tracker stay unseen."""
    clip, views = animated(rng, photographs, smallest=36), []
    for time in (0, *rng.integers(3, 70, 3)):
        image, truth = clip(time)
        if np.count_nonzero(truth) > 150:
            box = bounds(truth)
            window = widen(box, round(max(shape_of(box)) * between(rng, 0.15, 0.8)), truth.shape)
            view, step = View(window, (SIDE, SIDE)), 1 if rng.random() < 0.75 else -1
            views.append((view.sample(image)[:, ::step], view.sample(truth.astype(np.float32))[:, ::step]))
    for (first, known), (second, truth) in zip(views, views[1:] + views[:1], strict=True):
        # With parts unknown, the embedding has to group what belongs together, not only recognise what it saw.
        seen = field(rng, known.shape, SIDE / 2) > rng.uniform(-2, 0.3)
        if (known * seen).sum() > 400 and ((1 - known) * seen).sum() > 800 and len(views) > 1:
            contrast, rgb = Contrast.fit(first), np.dstack([first, second]).transpose(2, 0, 1) / np.float32(32) - 4
            channels = networks.stack(known.shape, contrast(first), contrast(second), rgb, rgb)
            yield pack("matching", channels, [known * seen, (1 - known) * seen, truth])


def add_tokens(model: str | None, samples: Tensor) -> None:
    """Have the large model describe both views of each stored sample, in place."""
    rgb = samples[..., _RGB].permute(0, 3, 1, 2).reshape(-1, 3, SIDE, SIDE).float() + 128
    network = backbone.load(model)
    enlarged = functional.interpolate(rgb, SIDE // _TOKEN_SIDE * network.patch, mode="bicubic")
    tokens = network(enlarged.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
    planes = functional.pixel_shuffle(tokens, _TOKEN_SIDE).reshape(len(samples), -1, SIDE, SIDE)
    samples[..., _TAUGHT] = (400 * planes).round().clamp(-127, 127).permute(0, 2, 3, 1)


def matching_loss(network: UNet, batch: Tensor) -> Tensor:
    """Each pixel of one view must find its class among the nearest of the known pixels of another."""
    vectors = network(torch.cat(batch[:, _COLORS].chunk(2, dim=1))).float()
    keys, queries = functional.normalize(vectors, dim=1).chunk(2)
    inside, outside, truth, _ = functional.avg_pool2d(batch[:, _MAPS].float() / FULL, 4).split(1, dim=1)
    likeness = 16 * (queries.flatten(2).mT @ keys[..., ::2, ::2].flatten(2)).float()
    inside, outside = (
        (likeness - 40 * (known[..., ::2, ::2].flatten(2) < 0.7)).logsumexp(2) for known in (inside, outside)
    )
    errors = functional.binary_cross_entropy_with_logits(inside - outside, truth.flatten(1), reduction="none")
    # A flipped sample has its tokens' numbers in another order, but in the same for both views.
    tokens = functional.pixel_unshuffle(torch.cat(batch[:, _TAUGHT].chunk(2, dim=1)), _TOKEN_SIDE)
    learnt, taught = _matches(functional.avg_pool2d(vectors, 2), 16), _matches(tokens, 14)
    lesson = (taught.exp() * (taught - learnt)).sum(dim=2).mean()
    return (errors * (1 + truth.flatten(1))).mean() + _TEACHING_SHARE * lesson


def _matches(grids: Tensor, sharpness: float) -> Tensor:
    """For each place of the second views, the log-probability of each place of the first being its match."""
    keys, queries = functional.normalize(grids.float(), dim=1).flatten(2).chunk(2)
    return (sharpness * (queries.mT @ keys).float()).log_softmax(dim=2)
