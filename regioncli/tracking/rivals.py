"""Objects that claim the same pixels."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from regioncli.geometry import overlap
from regioncli.tracking.follower import Sighting
from regioncli.tracking.motion import to_frame

_LEAST_SIZE = 0.5
"""Of the usual one. What is left of a hidden object must not hold on to what hides it."""


def yield_to_rivals(sightings: dict[int, Sighting], usual_sizes: dict[int, float]) -> dict[int, Sighting]:
    """Let each object give up the pixels that others claim more strongly.

    A small or shrinking object's claim counts for more, or a large neighbour would swallow it.
    """
    sightings = {number: each for number, each in sightings.items() if not _is_taken(each, sightings.values())}
    settled = dict(sightings)
    sizes = {number: max(each.size, _LEAST_SIZE * usual_sizes[number]) + 4 for number, each in sightings.items()}
    for number, own in sightings.items():
        claims = [
            _odds(rival.placed.along(to_frame(own.view), own.view.shape)) * np.float32(sizes[number] / sizes[other])
            for other, rival in sightings.items()
            if other != number and overlap(rival.view.window, own.view.window)
        ]
        if claims:
            odds, rival_odds = _odds(own.probability), np.max(claims, axis=0)
            settled[number] = replace(own, probability=own.probability * (1 + odds) / (1 + odds + rival_odds))
    return settled


def _is_taken(own: Sighting, sightings: Iterable[Sighting]) -> bool:
    """Whether a search has only found an object that is being followed."""
    inside, matrix = own.probability > 0.5, to_frame(own.view)
    followed = (each.placed.along(matrix, own.view.shape) for each in sightings if each.momentum)
    return own.momentum is None and bool(inside.any()) and any(claim[inside].mean() > 0.5 for claim in followed)


def _odds(probability: np.ndarray) -> np.ndarray:
    return probability / (1.02 - probability)
