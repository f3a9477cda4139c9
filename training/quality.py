"""The quality network: from the figures of a proposal, the IoU and the risk of harm with each degree of caution."""

import multiprocessing
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from regioncli.geometry import painted
from regioncli.learning.export import to_onnx
from regioncli.learning.samples import prompts
from regioncli.networks import Weights
from regioncli.refining import confidence
from regioncli.refining.adaptive import Refiner
from regioncli.refining.scales import groups
from regioncli.results import Patch
from regioncli.settings.adaptive import AdaptiveSettings
from training.data import Corpus
from training.scenes import still

_WIDTH, _STEPS = 48, 4000
_SCENES_A_TASK = 25


class Judge(nn.Module):
    """A perceptron that corrects the first `outputs` of its figures, which are log-odds, and adds as many more."""

    def __init__(self, figures: Tensor, outputs: int) -> None:
        super().__init__()
        self.outputs = outputs
        self.register_buffer("mean", figures.mean(0))
        self.register_buffer("deviation", figures.std(0) + 0.05)
        layers = nn.Linear(figures.shape[1], _WIDTH), nn.Tanh(), nn.Linear(_WIDTH, _WIDTH), nn.Tanh()
        self.layers = nn.Sequential(*layers, nn.Linear(_WIDTH, 2 * outputs))

    def forward(self, inputs: Mapping[str, Tensor]) -> Tensor:
        figures = inputs["figures"].flatten(1)
        changes = self.layers((figures - self.mean) / self.deviation)
        return (changes + functional.pad(figures[:, : self.outputs], (0, self.outputs)))[..., None, None]


def fit_judge(figures: np.ndarray, outputs: int, loss: Callable[[Tensor, Tensor], Tensor], seed: int) -> bytes:
    """`loss` takes the network's log-odds and the numbers of their rows."""
    torch.manual_seed(seed)
    inputs = torch.from_numpy(figures)
    judge = Judge(inputs, outputs)
    optimiser = torch.optim.AdamW(judge.parameters(), weight_decay=0.3, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=_STEPS)
    for rows in torch.randint(len(inputs), (_STEPS, 256)):
        noise = 0.1 * judge.deviation * torch.randn(len(rows), inputs.shape[1])  # other images will not look just so
        optimiser.zero_grad()
        loss(
            judge({"figures": inputs[rows] + noise * (torch.arange(inputs.shape[1]) >= outputs)})[..., 0, 0], rows
        ).backward()
        optimiser.step()
        schedule.step()
    return to_onnx(judge, {"figures": figures[0, :, None, None]})


def in_workers(make: Callable[[Generator], list], count: int, seed: int, workers: int) -> list[np.ndarray]:
    """The rows of `count` calls, column by column."""
    global _make
    _make, tasks = make, range(-(-count // _SCENES_A_TASK))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        rows = [row for found in pool.map(_task, [(seed, task) for task in tasks]) for row in found]
    return [np.array(column, np.float32) for column in zip(*rows, strict=True)]


def _task(seed: tuple[int, int]) -> list:
    rng = np.random.default_rng([*seed, 1, 1])
    return [row for _ in range(_SCENES_A_TASK) for row in _make(rng)]


def proposals(corpus: Corpus, weights: Weights, rng: Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """For one scene's rough masks, the figures and the true IoUs."""
    scene, rows = still(rng, corpus), []
    refiner, truth = Refiner(scene.image, AdaptiveSettings(weights=weights)), scene.truth > 0.5
    for prompt in prompts(rng, scene, 2):
        parts = list(groups(Patch(0, 0, prompt.rough)))
        part = parts[rng.integers(len(parts))] if rng.random() < 0.3 else max(parts, key=lambda each: each.values.sum())
        if np.count_nonzero(part.values > 127) < 6:
            continue
        neighbors = None if prompt.neighbors is None else prompt.neighbors.__getitem__
        proposal = refiner.propose(part, neighbors, prompt.is_box)
        window, given = proposal.view.window, proposal.prompt.rough > 127
        own = truth[window] & (painted([each for each in parts if each is not part], window) < 128)
        counts = (confidence.histogram(proposal.probability, given, where) for where in (None, own))
        rows.append((confidence.figures(proposal), confidence.ious(*counts)))
    return rows


def quality_model(figures: np.ndarray, true_ious: np.ndarray, seed: int) -> bytes:
    ious = torch.from_numpy(true_ious)
    gains = ious - ious[:, -1:]

    def loss(log_odds: Tensor, rows: Tensor) -> Tensor:
        expected, risks = log_odds.chunk(2, dim=1)
        promised = expected.sigmoid() - expected[:, -1:].sigmoid()
        # The choice of caution rests on small differences between the IoUs, so those have a term of their own.
        scale = (1.02 - expected[:, -1:].sigmoid()).detach()
        return (
            4 * functional.binary_cross_entropy_with_logits(expected, ious[rows])
            + 3 * ((promised - gains[rows]).square() / scale).mean()
            + functional.binary_cross_entropy_with_logits(risks, (gains[rows] < -confidence.HARM).float())
        )

    return fit_judge(figures, ious.shape[1], loss, seed)


def track_quality_model(figures: np.ndarray, true_ious: np.ndarray, seed: int) -> bytes:
    ious = torch.from_numpy(true_ious)
    return fit_judge(
        figures, 1, lambda odds, rows: functional.binary_cross_entropy_with_logits(odds[:, 0], ious[rows]), seed
    )
