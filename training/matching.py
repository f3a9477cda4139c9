"""Samples for the tracker's small embedding: two views of one object, far apart in time."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from regioncli import networks
from regioncli.geometry import View, bounds, shape_of, widen
from regioncli.refining.colors import Contrast
from training.chance import between, field
from training.clips import animated
from training.data import Labelled
from training.samples import Sample, pack

SIDE = 144


def matching_samples(photographs: list[Labelled], rng: Generator) -> Iterator[Sample]:
    """No real video is used, so that cross-validating the tracker by sequence stays honest."""
    clip, views = animated(rng, photographs), []
    for time in (0, *rng.integers(3, 70, 2)):
        image, truth = clip(time)
        if np.count_nonzero(truth) > 150:
            box = bounds(truth)
            window = widen(box, round(max(shape_of(box)) * between(rng, 0.15, 0.6)), truth.shape)
            view = View(window, (SIDE, SIDE))
            views.append((view.sample(image), view.sample(truth.astype(np.float32))))
    for (first, known), (second, truth) in zip(views, views[1:] + views[:1], strict=True):
        # With parts unknown, the embedding has to group what belongs together, not only recognise what it saw.
        seen = field(rng, known.shape, SIDE / 2) > rng.uniform(-2, 0.3)
        if (known * seen).sum() > 400 and ((1 - known) * seen).sum() > 800 and len(views) > 1:
            contrast = Contrast.fit(first)
            channels = networks.stack(known.shape, contrast(first), contrast(second))
            yield pack("matching", channels, [known * seen, (1 - known) * seen, truth])
