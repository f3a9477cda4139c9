"""What travels from the workers to the optimiser, and the losses on it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.unet import UNet

LEVELS = 31
"""Steps to a unit: a sample is stored in signed bytes."""
FULL = 4.0
"""The stored value of a truth or weight of one."""


@dataclass(frozen=True)
class Sample:
    """`planes` are (height, width, planes). One that is `held_back` is kept from the networks that are scored."""

    stream: str
    planes: np.ndarray
    held_back: bool


def pack(stream: str, channels: np.ndarray, maps: list[np.ndarray], held_back: bool = False) -> Sample:
    """Channels, then maps of 0 to 1, then a plane that marks the sample's own pixels."""
    planes = np.concatenate([channels, FULL * np.stack([*maps, np.ones_like(maps[0])])])
    planes *= LEVELS
    return Sample(stream, np.rint(planes, out=planes).astype(np.int8).transpose(1, 2, 0), held_back)


def random_window(rng: np.random.Generator, shape: tuple[int, ...], side: int) -> tuple[slice, slice]:
    starts = [rng.integers(max(length - side, 0) + 1) for length in shape]
    return np.s_[starts[0] : starts[0] + side, starts[1] : starts[1] + side]


def mask_loss(network: UNet, batch: Tensor, floor: float = 0.004) -> Tensor:
    """Cross-entropy, under a root for each sample: the lower `floor`, the more it counts to keep a good mask good."""
    valid, is_padded = batch[:, -1:] / FULL, batch.is_cuda or not batch[:, -1].all()  # a recorded step cannot ask
    # All in the network's own layout, in which a pixel's planes lie together: a mixture costs a third more.
    channels, truth, counted = (
        planes.contiguous(memory_format=torch.channels_last)
        for planes in (
            batch[:, : network.design.inputs],
            functional.pixel_unshuffle(batch[:, -2:-1].float() / FULL, 2),
            functional.pixel_unshuffle(valid, 2),
        )
    )
    logits = network(channels, valid if is_padded else None).float()
    errors = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none") * counted
    return (errors.mean((1, 2, 3)) + floor).sqrt().mean()
