"""Samples for the tracker's networks, from its own runs, so that it learns to undo its own drift."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from regioncli import networks
from regioncli.geometry import View, resize
from regioncli.learning.randomness import between, pick
from regioncli.learning.samples import Sample, pack
from regioncli.metrics import iou
from regioncli.refining.scales import MULTIPLE
from regioncli.settings.track import FollowingSettings
from regioncli.tracking.follower import Follower, Sighting
from regioncli.tracking.motion import FLOW_PIXELS, measure_motion
from training.clips import faint
from training.clips.photographed import Clip, animated, replayed
from training.data import Corpus

_SIDES = (32, 48, 64, 96, 128, 160, 192)


class _Recorder(Follower):
    """Keeps what the network is shown. It does without the refiner, so that the two can be trained side by side."""

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self.shown: list[tuple[View, networks.Inputs]] = []

    def fuse(self, view: View, inputs: networks.Inputs) -> np.ndarray:
        self.shown.append((view, inputs))
        self._log_odds = super().fuse(view, inputs)
        return self._log_odds

    def refine_still(self, inputs: networks.Inputs) -> np.ndarray:
        return self._log_odds


def _real(rng: Generator, corpus: Corpus) -> Clip:
    return replayed(rng, corpus.sequences[rng.integers(len(corpus.sequences))], corpus.photographs)


def _animated(rng: Generator, corpus: Corpus) -> Clip:
    return animated(rng, corpus.photographs)


def _edited(rng: Generator, corpus: Corpus) -> Clip:
    """After each cut, the object is somewhere else on another ground."""
    index, length = int(rng.integers(len(corpus.photographs))), rng.integers(2, 5)
    shots = [animated(rng, corpus.photographs, index) for _ in range(3)]
    return lambda time: shots[time // length % len(shots)](time)


_FILMED = {_real: 27, _animated: 32, _edited: 5}
_FAINT = {faint.touching_cells: 16, faint.slices: 12, faint.deforming: 9, faint.arena: 6}


def _track(
    corpus: Corpus, settings: FollowingSettings, rng: Generator, tracker: type[Follower]
) -> Iterator[tuple[Follower, Sighting | None, np.ndarray]]:
    """Track one clip. Now and then a film cuts away, or time jumps so that the reference is long out of date."""
    kind = pick(rng, _FILMED | _FAINT)
    clip = kind(rng, corpus)
    previous, truth = clip(0)
    if np.count_nonzero(truth) < 30:
        return
    follower = tracker(previous, truth, replace(settings, fast=rng.random() < 0.15))
    flow_pixels = round(previous.size / 3 * between(rng, 0.1, 0.5)) if rng.random() < 0.4 else FLOW_PIXELS
    events = {"next": 92, "jump": 3.5, "cut": 1.2, "forget": 2} if kind in _FILMED else {"next": 99, "forget": 1}
    time = wrong_for = 0
    for _ in range(rng.integers(8, 26)):
        event = pick(rng, events)
        time += rng.integers(8, 40) if event == "jump" else 1
        image, truth = clip(time)
        if event == "cut":
            image, truth = resize(corpus.photographs.any(rng)[0], truth.shape), np.zeros_like(truth)
        follower.missed += event == "forget"
        motion = measure_motion(previous, image, flow_pixels, smooth=follower.camouflage > 0)
        follower.relight(motion)
        sighting = follower.sight(motion)
        follower.accept(sighting, motion)
        yield follower, sighting, truth
        # A track that has gone for good teaches nothing more.
        on_target = sighting and sighting.view.sample(truth.view(np.uint8))[sighting.probability > 0.5].any()
        wrong_for = 0 if on_target else wrong_for + 1
        if wrong_for > 3:
            return
        previous = image


def tracker_samples(
    corpus: Corpus, settings: FollowingSettings, rng: Generator, weights: networks.Weights
) -> Iterator[Sample]:
    for follower, _, truth in _track(corpus, replace(settings, weights=weights), rng, _Recorder):
        shown, follower.shown = follower.shown, []
        for view, inputs in shown:
            sides = [max(side for side in _SIDES if side <= length) for length in view.shape]
            top, left = (
                MULTIPLE * rng.integers((length - side) // MULTIPLE + 1)
                for length, side in zip(view.shape, sides, strict=True)
            )
            parts = {}
            for name, planes in {**inputs, "truth": view.sample(truth.astype(np.float32))[None]}.items():
                step = view.shape[0] // planes.shape[1]
                parts[name] = planes[
                    :, top // step : (top + sides[0]) // step, left // step : (left + sides[1]) // step
                ]
            target = parts.pop("truth")[0]
            yield pack(parts, target)


def sightings(corpus: Corpus, weights: networks.Weights, rng: Generator) -> list[tuple[np.ndarray, float]]:
    """For each frame of one clip, the figures that the confidence rests on, and the true IoU."""
    rows = []
    for follower, sighting, truth in _track(corpus, FollowingSettings(weights=weights), rng, Follower):
        if sighting and not follower.missed:
            found, part = np.zeros_like(truth), truth[sighting.view.window]
            found[sighting.view.window] = resize(sighting.probability, part.shape) > 0.5
            rows.append((follower.figures, iou(truth, found)))
    return rows
