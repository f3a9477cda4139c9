"""One network being fitted, and its optimiser."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from training.samples import LEVELS
from training.streams import Stream
from training.unet import Design, UNet, export

_GPU_BATCHES = 4
_WARM_UP_STEPS = 100


@dataclass(frozen=True)
class Course:
    """One network to fit. It starts from its own earlier weights if there are any, else from its `parent`.

    One that is `scored` sees no held-back sample, and goes into the folder `held-out`.
    """

    name: str
    design: Design
    stream: Stream
    loss: Callable[[UNet, Tensor], Tensor]
    batch: int
    parent: str | None = None
    scored: bool = False
    rate: float = 1.4e-3


class Student:
    """Orthogonalised momentum (Muon) for the inner layers, since it needs few steps, and Adam for the rest."""

    def __init__(self, course: Course, out: Path, device: torch.device) -> None:
        self.course, self.device, self.steps = course, device, 0
        self.path = out / ("held-out" if course.scored else "") / f"{course.name}.onnx"
        self.batch = course.batch * (_GPU_BATCHES if device.type == "cuda" else 1)
        self.network = UNet(course.design)
        if earlier := [path for path in (self.path, self.path.with_stem(str(course.parent))) if path.exists()]:
            self.network.start_from(earlier[0])
        self.network.to(device, memory_format=torch.channels_last)
        ends = (self.network.down[0].weight, self.network.output.weight)
        self.inner = [p for p in self.network.parameters() if p.ndim == 4 and all(p is not end for end in ends)]
        outer = [p for p in self.network.parameters() if all(p is not inner for inner in self.inner)]
        self.rate, self.loss = torch.zeros((), device=device), torch.zeros((), device=device)
        self.adam = torch.optim.Adam(outer, self.rate, (0.9, 0.98), capturable=device.type == "cuda", fused=True)
        self.momenta = [torch.zeros_like(weight) for weight in self.inner]
        self.update = self._update

    def save(self) -> str:
        """Export the network, and say how far it has come."""
        if not self.loss.isfinite():
            raise FloatingPointError(f"{self.path} has diverged")
        export(self.network, self.path)
        shown = self.steps * self.batch
        return f"{self.course.name}: {self.course.stream.received} samples, {shown} shown, loss {self.loss:.4f}"

    def step(self, rng: np.random.Generator, progress: float) -> None:
        batch = self.course.stream.draw(rng, self.batch, held_back_too=not self.course.scored)
        if batch.is_cuda and not self.steps:
            self.update = _recorded(self._update, batch.contiguous())
        self.steps += 1
        self.rate.fill_(self.course.rate * min(self.steps / _WARM_UP_STEPS, 1, 1.25 * (1 - progress) + 0.003))
        self.update(batch)

    def _update(self, batch: Tensor) -> None:
        self.network.zero_grad()
        with torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False):
            planes = batch.contiguous().permute(0, 3, 1, 2).to(torch.bfloat16).div_(LEVELS)
            loss = self.course.loss(self.network, planes)
        loss.backward()
        with torch.no_grad():
            self.loss.lerp_(loss.float(), 0.005)
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            self.adam.step()
            gradients = [weight.grad for weight in self.inner]
            torch._foreach_lerp_(self.momenta, gradients, 0.05)
            directions = [direction.flatten(1) for direction in torch._foreach_lerp(gradients, self.momenta, 0.95)]
            for weight, direction in zip(self.inner, _orthogonalised(directions), strict=True):
                change = direction.reshape(weight.shape) * (0.2 * direction.shape[1] ** 0.5)
                weight.addcmul_(change.add_(weight, alpha=0.08), self.rate, value=-1)


def _recorded(update: Callable[[Tensor], None], example: Tensor) -> Callable[[Tensor], None]:
    """The networks are so small that launching their kernels one by one would take most of the time."""
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            update(example)
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        update(example)

    def replay(batch: Tensor) -> None:
        example.copy_(batch)
        graph.replay()

    return replay


def _orthogonalised(matrices: list[Tensor]) -> list[Tensor]:
    """Newton-Schulz steps that bring all singular values near one, on all matrices at once."""
    stack = matrices[0].new_zeros((len(matrices), *np.max([matrix.shape for matrix in matrices], axis=0)))
    corners = [(index, *map(slice, matrix.shape)) for index, matrix in enumerate(matrices)]
    for corner, matrix in zip(corners, matrices, strict=True):
        stack[corner] = matrix
    stack = (stack / (stack.norm(dim=(1, 2), keepdim=True) + 1e-12)).bfloat16()
    for _ in range(5):
        gram = stack @ stack.mT
        stack = torch.baddbmm(stack, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), stack, beta=3.4445)
    stack = stack.float()
    return [stack[corner] for corner in corners]
