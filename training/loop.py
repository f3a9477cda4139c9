"""Fit networks on samples that worker processes keep making with the product's code and the latest weights."""

import multiprocessing
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from regioncli import networks
from training.samples import LEVELS, Sample
from training.unet import Design, UNet, export

Source = Callable[[np.random.Generator], Iterator[Sample]]
_EXPORT_SECONDS = 15
_LEAST_REUSE, _MOST_REUSE = 2.5, 40


@dataclass(frozen=True)
class Stream:
    """Samples with `extra_planes` beyond a network's inputs and sides up to `side`; the latest `capacity` are kept."""

    name: str
    extra_planes: int
    side: int
    capacity: int


@dataclass(frozen=True)
class Course:
    """One network to fit, from its `parent` if it has one."""

    name: str
    design: Design
    stream: Stream
    loss: Callable[[UNet, Tensor], Tensor]
    batch: int
    parent: str | None = None
    rate: float = 1.4e-3


class _Replay:
    def __init__(self, course: Course, device: torch.device) -> None:
        stream, planes = course.stream, course.design.inputs + course.stream.extra_planes
        capacity = stream.capacity * (5 if device.type == "cuda" else 1)
        self.samples = torch.empty((capacity, planes, stream.side, stream.side), dtype=torch.int8, device=device)
        self.shapes = np.zeros((capacity, 2), int)
        self.count = 0

    def add(self, sample: Sample) -> None:
        slot, (_, height, width) = self.count % len(self.shapes), sample.planes.shape
        padded = np.zeros(self.samples.shape[1:], np.int8)
        padded[:, :height, :width] = sample.planes
        self.samples[slot].copy_(torch.from_numpy(padded))
        self.shapes[slot] = height, width
        self.count += 1

    def draw(self, rng: np.random.Generator, count: int) -> Tensor:
        """Later samples are preferred, since earlier ones have been drawn more often."""
        ages = min(self.count, len(self.shapes)) * (1 - rng.random(40 * count) ** 0.7)
        slots = (self.count - 1 - ages.astype(int)) % len(self.shapes)
        height, width = self.samples.shape[2:]
        if not self.samples.is_cuda:  # padding costs a CPU as much as pixels do, so like shapes go together
            slots = slots[np.abs(self.shapes[slots] - self.shapes[slots[0]]).sum(axis=1).argsort(kind="stable")]
            height, width = self.shapes[slots[:count]].max(axis=0)
        batch = self.samples[torch.from_numpy(slots[:count]).to(self.samples.device), :, :height, :width]
        batch = batch.flip(3) if rng.random() < 0.5 else batch
        return batch.transpose(2, 3) if rng.random() < 0.1 else batch


class _Student:
    """A network and its optimiser: orthogonalised momentum (Muon) inside, Adam at both ends."""

    def __init__(self, course: Course, replay: _Replay, device: torch.device, out: Path) -> None:
        self.course, self.replay, self.steps, self.device = course, replay, 0, device
        self.network = UNet(course.design)
        if earlier := [path for name in (course.name, course.parent) if (path := out / f"{name}.onnx").exists()]:
            self.network.start_from(earlier[0])
        self.network.to(device, memory_format=torch.channels_last)
        ends = (self.network.down[0].weight, self.network.output.weight)
        self.inner = [p for p in self.network.parameters() if p.ndim == 4 and all(p is not end for end in ends)]
        outer = [p for p in self.network.parameters() if all(p is not inner for inner in self.inner)]
        self.rate, self.loss = torch.zeros((), device=device), torch.zeros((), device=device)
        self.adam = torch.optim.Adam(outer, self.rate, (0.9, 0.98), capturable=device.type == "cuda", fused=True)
        widest = max(course.design.widths)
        self.momentum = torch.zeros((len(self.inner), widest, 9 * widest), device=device)
        batch = course.batch * (5 if device.type == "cuda" else 1)
        self.batch = torch.randint(1, 32, (batch, *replay.samples.shape[1:]), dtype=torch.int8, device=device)
        self.update = self._recorded() if device.type == "cuda" else self._update

    def step(self, rng: np.random.Generator, progress: float) -> None:
        self.steps += 1
        self.rate.fill_(
            self.course.rate * (2 if self.batch.is_cuda else 1) * min(self.steps / 60, 1, 1.5 * (1 - progress) + 0.003)
        )
        drawn = self.replay.draw(rng, len(self.batch))
        self.batch = self.batch.copy_(drawn) if drawn.is_cuda else drawn
        self.update()

    def _recorded(self) -> Callable[[], None]:
        """The networks are so small that launching their kernels one by one would take most of the time."""
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):
                self._update()
        torch.cuda.current_stream().wait_stream(side)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self._update()
        return self.graph.replay

    def _update(self) -> None:
        self.network.zero_grad()
        with torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False):
            planes = (self.batch.to(torch.bfloat16) / LEVELS).contiguous(memory_format=torch.channels_last)
            loss = self.course.loss(self.network, planes)
        loss.backward()
        with torch.no_grad():
            self.loss.lerp_(loss.detach().float(), 0.01)
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            self.adam.step()
            gradients = torch.zeros_like(self.momentum)
            for gradient, weight in zip(gradients, self.inner, strict=True):
                gradient[: len(weight), : weight[0].numel()] = weight.grad.flatten(1)
            self.momentum.lerp_(gradients, 0.05)
            for direction, weight in zip(_orthogonalise(gradients.lerp(self.momentum, 0.95)), self.inner, strict=True):
                columns = weight[0].numel()
                change = direction[: len(weight), :columns].reshape(weight.shape) * (0.2 * columns**0.5)
                weight.sub_(self.rate * (change + 0.08 * weight))


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Newton-Schulz steps that bring all singular values near one."""
    matrices = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).bfloat16()
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = 3.4445 * matrices + (2.0315 * gram @ gram - 4.775 * gram) @ matrices
    return matrices.float()


def _make_samples(seed: list[int], sources: dict[Source, float], folder: Path, queue, ready) -> None:
    """Give each source its share of this worker's time."""
    os.nice(5)
    rng, spent, loaded = np.random.default_rng(seed), dict.fromkeys(sources, 0.0), -np.inf
    ready.wait()
    while True:
        source, began = min(sources, key=lambda source: spent[source] / sources[source]), time.monotonic()
        if began > loaded + _EXPORT_SECONDS / 2:
            networks.use_weights(folder)
            loaded = began
        try:
            for sample in source(rng):
                queue.put(sample)
        except Exception:  # one freak scene among millions is no reason to lose the run
            traceback.print_exc(-2)
        spent[source] += time.monotonic() - began


def fit(
    courses: list[Course],
    sources: dict[Source, float],
    out: Path,
    minutes: float,
    seed: int,
) -> None:
    """Fit all courses side by side for `minutes`, and leave their networks in `out`."""
    context = multiprocessing.get_context("fork")  # before CUDA or any thread starts; the workers share the data
    queue, ready = context.Queue(256), context.Event()
    workers = [
        context.Process(target=_make_samples, args=([seed, number], sources, out, queue, ready), daemon=True)
        for number in range(max(1, len(os.sched_getaffinity(0)) - 1))
    ]
    for worker in workers:
        worker.start()
    torch.manual_seed(seed)
    torch.backends.cudnn.benchmark = True
    device, rng = torch.device("cuda" if torch.cuda.is_available() else "cpu"), np.random.default_rng(seed)
    replays = {course.stream.name: _Replay(course, device) for course in courses}
    students = [_Student(course, replays[course.stream.name], device, out) for course in courses]

    def save() -> None:
        for student in students:
            if not student.loss.isfinite():
                raise FloatingPointError(f"{student.course.name} has diverged")
            export(student.network, out / f"{student.course.name}.onnx")
        report = [f"{s.course.name} {s.replay.count} samples {s.steps} steps {s.loss:.4f}" for s in students]
        print(f"{sum(worker.is_alive() for worker in workers)} workers:", *report, sep=" | ", flush=True)

    def receive() -> None:
        if device.type == "cuda":
            torch.cuda.set_stream(torch.cuda.Stream())  # so that a copy does not wait for a step
        while True:
            while students[0].replay.count > 500 + students[0].steps * len(students[0].batch) / _LEAST_REUSE:
                time.sleep(0.05)
            sample = queue.get()
            replays[sample.stream].add(sample)

    save()
    ready.set()
    threading.Thread(target=receive, daemon=True).start()
    began = saved = time.monotonic()
    while (progress := (time.monotonic() - began) / (60 * minutes)) < 1:
        fed = [s for s in students if (s.steps + 100) * len(s.batch) < _MOST_REUSE * s.replay.count]
        for student in fed:
            student.step(rng, progress)
        if progress * minutes > 1 and not all(replay.count for replay in replays.values()):
            raise RuntimeError("the workers make no samples")
        if not fed:
            time.sleep(0.01)
        if time.monotonic() > saved + _EXPORT_SECONDS * (0.4 + 2 * progress):
            save()
            saved = time.monotonic()
    save()
    for worker in workers:
        worker.kill()
