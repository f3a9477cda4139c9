"""One network being trained: its batches, its loss and its optimiser."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from regioncli.learning.samples import LEVELS, Sample
from regioncli.learning.unet import UNet

_WARM_UP_STEPS = 100
_WEIGHT_DECAY = 0.03


def batches(rng: Generator, samples: Sequence[Sample], size: int) -> Iterator[list[Sample]]:
    """Without end: epochs of shuffled batches, each batch of one shape."""
    by_shape = defaultdict(list)
    for sample in samples:
        by_shape[sample["truth"].shape].append(sample)
    while True:
        epoch = []
        for alike in by_shape.values():
            count = int(len(alike) / size + rng.random())  # a rare shape gets its batch now and then
            order = np.resize(rng.permutation(len(alike)), (count, size))
            epoch += [[alike[index] for index in row] for row in order]
        yield from (epoch[index] for index in rng.permutation(len(epoch)))


def mask_loss(log_odds: Tensor, truth: Tensor, floor: float) -> Tensor:
    """Cross-entropy for the region's size, as IoU counts errors, under a root for each sample.

    The lower `floor`, the more it counts to keep a good mask good, beside mending a bad one.
    """
    errors = functional.binary_cross_entropy_with_logits(log_odds, truth, reduction="none").mean((1, 2, 3))
    extent = (3 * truth.mean((1, 2, 3))).clamp(0.3, 1)
    return (errors / extent + floor).sqrt().mean()


class Trainer:
    """Orthogonalised momentum (Muon) for the inner layers, since it needs few steps, and Adam for the rest.

    The learning rate warms up, and falls to nothing at `steps`. It runs on a GPU if there is one.
    """

    def __init__(self, network: UNet, steps: int, rate: float, floor: float = 0.004) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.half = self.device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
        self.network = network.to(self.device, memory_format=torch.channels_last)
        self.steps, self.rate, self.floor, self.step = steps, rate, floor, 0
        self.inner = [p for p in network.parameters() if p.ndim == 4 and min(p.shape[:2]) >= 16]
        outer = [p for p in network.parameters() if all(p is not inner for inner in self.inner)]
        self.adam = torch.optim.Adam(outer, rate, (0.9, 0.98), fused=True)
        self.momenta = [torch.zeros_like(weight) for weight in self.inner]

    def loss(self, batch: Sequence[Sample]) -> Tensor:
        stacked = {name: torch.from_numpy(np.stack([sample[name] for sample in batch])) for name in batch[0]}
        planes = {name: values.to(self.device).permute(0, 3, 1, 2) for name, values in stacked.items()}
        truth = functional.pixel_unshuffle(planes.pop("truth") / (4 * LEVELS), 2)
        precision = torch.bfloat16 if self.half else torch.float32
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.half, cache_enabled=False):
            log_odds = self.network({name: values.to(precision).div_(LEVELS) for name, values in planes.items()})
        return mask_loss(log_odds.float(), truth.contiguous(memory_format=torch.channels_last), self.floor)

    def train_on(self, batch: Sequence[Sample]) -> float:
        """Take one step, and return the loss before it."""
        self.step += 1
        warm_up = min(_WARM_UP_STEPS, self.steps / 10)
        rate = self.rate * min(self.step / warm_up, 1, 1.25 * (1 - self.step / self.steps) + 0.003)
        self.network.zero_grad()
        loss = self.loss(batch)
        loss.backward()
        with torch.no_grad():
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, error_if_nonfinite=True)
            self.adam.param_groups[0]["lr"] = rate
            self.adam.step()
            for weight, momentum in zip(self.inner, self.momenta, strict=True):
                direction = weight.grad.lerp(momentum.lerp_(weight.grad, 0.05), 0.95)
                rows = direction.permute(0, 2, 3, 1)  # as they lie in memory
                change = _orthogonalised(rows.flatten(1), self.half).view(rows.shape).permute(0, 3, 1, 2)
                scale = 0.2 * max(len(weight), weight[0].numel()) ** 0.5
                weight.mul_(1 - rate * _WEIGHT_DECAY).add_(change, alpha=-rate * scale)
        return loss.item()

    def state(self) -> dict[str, Any]:
        network, adam = self.network.state_dict(), self.adam.state_dict()
        return {"network": network, "adam": adam, "momenta": self.momenta, "step": self.step}

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self.adam.load_state_dict(state["adam"])
        self.momenta, self.step = [values.to(self.device) for values in state["momenta"]], state["step"]


def _orthogonalised(matrix: Tensor, half: bool) -> Tensor:
    """Newton-Schulz steps that bring all singular values near one."""
    matrix = (matrix / (matrix.norm() + 1e-12)).to(torch.bfloat16 if half else torch.float32)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
