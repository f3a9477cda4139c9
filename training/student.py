"""One network being fitted: the samples that it keeps, and its optimiser."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from training.samples import LEVELS, Sample
from training.unet import Design, UNet, export


@dataclass(frozen=True)
class Stream:
    """The samples of one name, of which the latest `capacity` are kept."""

    name: str
    capacity: int


@dataclass(frozen=True)
class Course:
    """One network to fit. It starts from its own earlier weights if there are any, else from its `parent`."""

    name: str
    design: Design
    stream: Stream
    loss: Callable[[UNet, Tensor], Tensor]
    batch: int
    parent: str | None = None
    rate: float = 1.4e-3
    outer_rate: float = 1.4e-3


class Student:
    """Orthogonalised momentum (Muon) for the inner layers, since it needs few steps, and Adam for the rest."""

    def __init__(self, course: Course, out: Path) -> None:
        self.course, self.path = course, out / f"{course.name}.onnx"
        self.samples: deque[np.ndarray] = deque(maxlen=course.stream.capacity)
        self.received, self.shown, self.loss = 0, 0, 0.0
        self.network = UNet(course.design)
        if earlier := [path for path in (self.path, out / f"{course.parent}.onnx") if path.exists()]:
            self.network.start_from(earlier[0])
        self.network.to(memory_format=torch.channels_last)
        ends = (self.network.down[0].weight, self.network.output.weight)
        self.inner = [p for p in self.network.parameters() if p.ndim == 4 and all(p is not end for end in ends)]
        outer = [p for p in self.network.parameters() if all(p is not inner for inner in self.inner)]
        self.adam = torch.optim.Adam(outer, betas=(0.9, 0.98), fused=True)
        self.momenta = [torch.zeros_like(weight) for weight in self.inner]

    def receive(self, sample: Sample) -> None:
        self.samples.append(np.ascontiguousarray(sample.planes.transpose(1, 2, 0)))
        self.received += 1

    def save(self) -> str:
        """Export the network, and say how far it has come."""
        export(self.network, self.path)
        return f"{self.course.name}: {self.received} samples, {self.shown} shown, loss {self.loss:.4f}"

    def step(self, rng: np.random.Generator, progress: float) -> None:
        self.shown += self.course.batch
        pace = min(self.shown / (60 * self.course.batch), 1, 1.25 * (1 - progress) + 0.003)
        self.network.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            loss = self.course.loss(self.network, self._draw(rng))
        loss.backward()
        self.loss += 0.005 * (loss.item() - self.loss)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, error_if_nonfinite=True)
        self.adam.param_groups[0]["lr"] = pace * self.course.outer_rate
        self.adam.step()
        rate = pace * self.course.rate
        with torch.no_grad():
            for weight, momentum in zip(self.inner, self.momenta, strict=True):
                direction = _orthogonalise(weight.grad.lerp(momentum.lerp_(weight.grad, 0.05), 0.95).flatten(1))
                length = 0.2 * rate * direction.shape[1] ** 0.5
                weight.mul_(1 - 0.08 * rate).sub_(direction.view(weight.shape), alpha=length)

    def _draw(self, rng: np.random.Generator) -> Tensor:
        """A batch of like shapes, since padding costs as much as pixels. Later samples have been drawn less so far."""
        places = (len(self.samples) * rng.random(30 * self.course.batch) ** 0.7).astype(int)
        drawn = [self.samples[place] for place in places.tolist()]
        height, width, planes = drawn[0].shape
        drawn.sort(key=lambda sample: abs(sample.shape[0] - height) + abs(sample.shape[1] - width))
        drawn = drawn[: self.course.batch]
        batch = np.zeros((len(drawn), *np.max([sample.shape[:2] for sample in drawn], axis=0), planes), np.int8)
        for padded, sample in zip(batch, drawn, strict=True):
            padded[: sample.shape[0], : sample.shape[1]] = sample[:, :: rng.choice((-1, 1))]
        batch = np.ascontiguousarray(batch.swapaxes(1, 2)) if rng.random() < 0.1 else batch
        return torch.from_numpy(batch).permute(0, 3, 1, 2).to(torch.bfloat16).div_(LEVELS)


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that bring all singular values near one."""
    matrix = (matrix / (matrix.norm() + 1e-12)).bfloat16()
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix.float()
