"""What travels from the workers to the optimiser, and the losses on it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.unet import UNet

LEVELS = 31
"""Steps to a unit: a sample is stored in signed bytes."""
_FULL = 4.0
"""The stored value of a truth or weight of one."""


@dataclass(frozen=True)
class Sample:
    stream: str
    planes: np.ndarray


def pack(stream: str, channels: np.ndarray, maps: list[np.ndarray]) -> Sample:
    """Channels, then maps of 0 to 1, then a plane that marks the sample's own pixels."""
    planes = np.concatenate([channels, _FULL * np.stack([*maps, np.ones_like(maps[0])])])
    planes *= LEVELS
    return Sample(stream, np.rint(planes, out=planes).astype(np.int8))


def random_window(rng: np.random.Generator, shape: tuple[int, ...], side: int) -> tuple[slice, slice]:
    starts = [rng.integers(max(length - side, 0) + 1) for length in shape]
    return np.s_[starts[0] : starts[0] + side, starts[1] : starts[1] + side]


def mask_loss(network: UNet, batch: Tensor, floor: float = 0.004) -> Tensor:
    """Cross-entropy, under a root for each sample: the lower `floor`, the more it counts to keep a good mask good."""
    truth, valid = batch[:, -2:-1].float() / _FULL, batch[:, -1:] / _FULL
    logits = functional.pixel_shuffle(network(batch[:, : network.design.inputs], valid).float(), 2)
    errors = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none") * valid
    return (errors.mean((1, 2, 3)) + floor).sqrt().mean()


def matching_loss(network: UNet, batch: Tensor) -> Tensor:
    """Each pixel of one view must find its class among the nearest of the known pixels of another."""
    valid = batch[:, -1:] / _FULL
    vectors = network(torch.cat([batch[:, :3], batch[:, 3:6]]), torch.cat([valid, valid])).float()
    keys, queries = functional.normalize(vectors, dim=1).chunk(2)
    inside, outside, truth, weight = functional.avg_pool2d(batch[:, 6:].float() / _FULL, 4).split(1, dim=1)
    likeness = 16 * (queries.flatten(2).mT @ keys[..., ::2, ::2].flatten(2)).float()
    inside, outside = (
        (likeness - 40 * (known[..., ::2, ::2].flatten(2) < 0.7)).logsumexp(2) for known in (inside, outside)
    )
    truth, weight = truth.flatten(1), weight.flatten(1)
    errors = functional.binary_cross_entropy_with_logits(inside - outside, truth, reduction="none")
    return (errors * weight * (1 + truth)).sum() / weight.sum()
