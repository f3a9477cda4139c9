"""Train one network in rounds. Workers make each round's samples from a seed, with the weights of an earlier round.

So a run depends on its seed and not on its timing, and goes on from its last round after a stop.
"""

import multiprocessing
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from regioncli.learning.export import float_model, quantized, restored
from regioncli.learning.samples import Sample, unpack
from regioncli.learning.trainer import Trainer, batches
from regioncli.networks import Weights

_TASKS_A_ROUND = 8
_LAG = 2
"""A round's samples are made with the weights of so many rounds before, so that workers need not wait."""
_CALIBRATION_SAMPLES = 160


@dataclass(frozen=True)
class Recipe:
    """`samples` makes those of one scene. Each is shown about `reuse` times, in as many rounds.

    The result is a mean with the starting weights, which count for `retained`.
    """

    name: str
    samples: Callable[[Generator, Weights], Iterable[Sample]]
    steps: int
    rate: float
    batch: int = 16
    reuse: int = 4
    steps_a_round: int = 300
    floor: float = 0.004
    retained: float = 0


def weights_in(folder: Path, **replaced: bytes) -> Weights:
    return Weights({path.stem: path.read_bytes() for path in folder.glob("*.onnx")} | replaced)


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".part").write_bytes(content)
    path.with_suffix(".part").replace(path)


_recipe: Recipe
"""Workers inherit it, with whatever data it holds, by fork."""


@lru_cache(maxsize=1)
def _snapshot(out: Path, number: int) -> Weights:
    return weights_in(out, **{_recipe.name: (out / "rounds" / _recipe.name / f"{number}.onnx").read_bytes()})


def _make_samples(out: Path, seed: int, number: int, task: int) -> list[Sample]:
    rng, weights = (
        np.random.default_rng([seed, number + _recipe.reuse, task]),
        _snapshot(out, max(number - _LAG + 1, 0)),
    )
    count = -(-_recipe.steps_a_round * _recipe.batch // (_recipe.reuse * _TASKS_A_ROUND))
    return list(islice(chain.from_iterable(iter(lambda: _recipe.samples(rng, weights), None)), count))


def train(recipe: Recipe, start: bytes, out: Path, seed: int, workers: int) -> None:
    """Go on from the ONNX model `start`, or from the last checkpoint, and leave the int8 model in `out`."""
    global _recipe
    _recipe, folder = recipe, out / "rounds" / recipe.name
    torch.manual_seed(seed)
    network = restored(recipe.name, start)
    initial = [weight.detach().clone() for weight in network.parameters()]
    write(folder / "0.onnx", float_model(network))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        pool.submit(int).result()  # fork before CUDA starts
        trainer = Trainer(network, recipe.steps, recipe.rate, recipe.floor)
        if (folder / "checkpoint.pt").exists():
            trainer.restore(torch.load(folder / "checkpoint.pt", map_location=trainer.device))
        rounds = -(-recipe.steps // recipe.steps_a_round)
        first = min(trainer.step // recipe.steps_a_round, rounds - 1)

        def order(number: int) -> list[Future]:
            return [pool.submit(_make_samples, out, seed, number, task) for task in range(_TASKS_A_ROUND)]

        window = deque(map(order, range(first - recipe.reuse + 1, first + 1)))
        for number in range(first, rounds):
            began = time.monotonic()
            coming = order(number + 1) if number + 1 < rounds else []
            samples = [sample for tasks in window for task in tasks for sample in task.result()]
            waited, rng = time.monotonic() - began, np.random.default_rng([seed, number])
            steps = min(recipe.steps_a_round, recipe.steps - trainer.step)
            losses = [trainer.train_on(batch) for batch in islice(batches(rng, samples, recipe.batch), steps)]
            write(folder / f"{number + 1}.onnx", float_model(network))
            torch.save(trainer.state(), folder / "checkpoint.part")
            (folder / "checkpoint.part").replace(folder / "checkpoint.pt")
            (folder / f"{number - recipe.reuse - _LAG}.onnx").unlink(missing_ok=True)
            times = f"{time.monotonic() - began:.0f} s, {waited:.0f} of them waiting for samples"
            print(
                f"{recipe.name}: step {trainer.step} of {recipe.steps}, loss {np.mean(losses or 0):.4f}, {times}",
                flush=True,
            )
            window.popleft()
            window.append(coming)
    for weight, before in zip(network.parameters(), initial, strict=True):
        weight.data.lerp_(before.to(weight.device), recipe.retained)
    examples = samples[:: max(len(samples) // _CALIBRATION_SAMPLES, 1)]
    write(out / f"{recipe.name}.onnx", quantized(float_model(network), map(unpack, examples)))
