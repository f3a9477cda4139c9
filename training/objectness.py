"""A small probe that reads from the pretrained embedding how much a token is like the main object of its view."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from regioncli.density import backbone
from regioncli.geometry import resize
from regioncli.refining.scales import working_view
from training.data import Labelled
from training.unet import export_module

_PHOTOGRAPHS = 500


def fit_objectness(photographs: list[Labelled], out: Path, model: str | None, seed: int) -> None:
    """So few numbers on so many tokens learn no photograph by heart, which would mislead the fusion fitted later."""
    rng, vectors, shares = np.random.default_rng(seed), [], []
    for index in rng.permutation(len(photographs))[:_PHOTOGRAPHS]:
        image, truth = photographs[index]
        window = working_view(truth).window
        grid = backbone.embed(image[window], backbone.FEWEST_TOKENS, model)
        vectors.append(grid.reshape(-1, grid.shape[2]))
        shares.append(resize(truth[window].astype(np.float32), grid.shape[:2]).ravel())
    inputs, targets = torch.from_numpy(np.concatenate(vectors)), torch.from_numpy(np.concatenate(shares))
    torch.manual_seed(seed)
    probe = nn.Sequential(nn.Conv2d(inputs.shape[1], 16, 1), nn.ReLU(), nn.Conv2d(16, 1, 1))
    optimiser, steps = torch.optim.AdamW(probe.parameters(), weight_decay=0.01), 1500
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(len(targets), (1024,))
        logits = probe(inputs[batch].T[None, :, None]).ravel()
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logits, targets[batch]).backward()
        optimiser.step()
        schedule.step()
    export_module(probe, inputs.shape[1], out / "objectness.onnx")
