"""Samples for the tracker's network, from its own runs, so that it learns to undo its own drift."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from regioncli.geometry import View, resize
from regioncli.settings.track import FollowingSettings
from regioncli.tracking.follower import Follower
from regioncli.tracking.motion import FLOW_PIXELS, measure_motion
from training.chance import between, pick
from training.clips import animated, replayed
from training.data import Labelled
from training.samples import Sample, pack, random_window

SIDE = 176
_REAL_SHARE = 0.45


class _Recorder(Follower):
    """Keeps what the network is shown."""

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self.shown: list[tuple[View, np.ndarray]] = []

    def fuse(self, view: View, channels: np.ndarray) -> np.ndarray:
        self.shown.append((view, channels))
        return super().fuse(view, channels)


def tracker_samples(
    photographs: list[Labelled],
    sequences: list[tuple[list[Labelled], bool]],
    settings: FollowingSettings,
    rng: Generator,
) -> Iterator[Sample]:
    """Track one clip. Now and then the scene cuts away, or time jumps so that the reference is long out of date.

    Each of `sequences` comes with whether it is held back.
    """
    if rng.random() < _REAL_SHARE:
        frames, held_back = sequences[rng.integers(len(sequences))]
        clip = replayed(rng, frames, photographs)
    else:
        clip, held_back = animated(rng, photographs), False
    previous, truth = clip(0)
    if np.count_nonzero(truth) < 60:
        return
    follower = _Recorder(previous, truth, settings)
    flow_pixels = round(previous.size / 3 * between(rng, 0.1, 0.5)) if rng.random() < 0.4 else FLOW_PIXELS
    time = wrong_for = 0
    for _ in range(rng.integers(8, 28)):
        event = pick(rng, {"next": 92, "jump": 4.5, "cut": 1.5, "forget": 3})
        time += rng.integers(8, 40) if event == "jump" else 1
        image, truth = clip(time)
        if event == "cut":
            image, truth = resize(animated(rng, photographs)(0)[0], truth.shape), np.zeros_like(truth)
        follower.missed += event == "forget"
        motion = measure_motion(previous, image, flow_pixels)
        sighting = follower.sight(motion)
        follower.accept(sighting, motion)
        for view, channels in follower.shown:
            window = random_window(rng, view.shape, SIDE)
            yield pack("tracker", channels[:, *window], [view.sample(truth.astype(np.float32))[window]], held_back)
        follower.shown.clear()
        # A track that has gone for good teaches nothing more.
        on_target = (
            sighting is not None and sighting.view.sample(truth.view(np.uint8))[sighting.probability > 0.5].any()
        )
        wrong_for = 0 if on_target else wrong_for + 1
        if wrong_for > 4:
            return
        previous = image
