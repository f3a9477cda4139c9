"""Objects that claim the same pixels."""

from dataclasses import replace

import numpy as np

from regioncli.geometry import overlap
from regioncli.tracking.follower import Sighting
from regioncli.tracking.motion import to_frame


def yield_to_rivals(sightings: dict[int, Sighting]) -> dict[int, Sighting]:
    """Let each object give up the pixels that others claim more strongly."""
    settled = dict(sightings)
    for number, own in sightings.items():
        rivals = [each for each in sightings.values() if each is not own and overlap(each.view.window, own.view.window)]
        if rivals:
            odds, rival_odds = _odds(own.probability), np.max([_claim(rival, own) for rival in rivals], axis=0)
            settled[number] = replace(own, probability=own.probability * (1 + odds) / (1 + odds + rival_odds))
    return settled


def _claim(rival: Sighting, own: Sighting) -> np.ndarray:
    """A rival's odds in another's view. A small object's count for more, or a large neighbour would swallow it."""
    return _odds(rival.placed.along(to_frame(own.view), own.view.shape)) * np.float32((own.size + 4) / (rival.size + 4))


def _odds(probability: np.ndarray) -> np.ndarray:
    return probability / (1.02 - probability)
