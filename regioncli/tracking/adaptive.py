"""The adaptive tracker: a follower for each object, on motion that they share, with edges at full resolution."""

from collections.abc import Callable
from functools import partial

import numpy as np

from regioncli.bands import as_bands
from regioncli.errors import InputError
from regioncli.geometry import resize, shape_of
from regioncli.mask_kinds import distinct
from regioncli.networks import Weights
from regioncli.refining.classes import settle_claims
from regioncli.refining.colors import RgbReading
from regioncli.refining.edges import sharpen, to_bytes
from regioncli.results import ObjectState, Patch, TrackedFrame
from regioncli.settings.track import FollowingSettings
from regioncli.threads import map_in_threads
from regioncli.tracking.doubt import track_confidence
from regioncli.tracking.follower import Follower, Sighting, part_of
from regioncli.tracking.motion import LONGEST_SIDE, Motion, measure_motion
from regioncli.tracking.rivals import yield_to_rivals
from regioncli.weights_file import load_weights


class AdaptiveTracker:
    """Follows the `Tracker` protocol. `ids` is an integer map of the reference, with 0 for the background."""

    def __init__(self, reference: np.ndarray, ids: np.ndarray, settings: FollowingSettings) -> None:
        if max(ids.shape) > LONGEST_SIDE:
            raise InputError(f"the frames have a side of {max(ids.shape)} pixels; crop it to {LONGEST_SIDE}")
        self.to_rgb = RgbReading.fit(as_bands(reference), ids != 0)
        self.reference, self.dtype = reference, ids.dtype
        self.settings, self.weights = settings, load_weights(settings.weights)
        self.followers: dict[int, Follower] = {}
        self.correct(reference, ids)

    def correct(self, image: np.ndarray, ids: np.ndarray) -> None:
        rgb = self.to_rgb(as_bands(image))
        for number in sorted({*distinct(ids).tolist(), *self.followers} - {0}):
            if number in self.followers:
                self.followers[number].correct(rgb, ids == number)
            else:
                self.followers[number] = Follower(rgb, ids == number, self.settings)

    def prepare(self, previous: np.ndarray | None, image: np.ndarray) -> Motion:
        previous = self.reference if previous is None else previous
        smooth = any(follower.camouflage for follower in self.followers.values())
        return measure_motion(self.to_rgb(as_bands(previous)), self.to_rgb(as_bands(image)), smooth=smooth)

    def step(self, image: np.ndarray, motion: Motion) -> Callable[[], TrackedFrame]:
        for follower in self.followers.values():
            follower.relight(motion)
        found = map_in_threads(lambda follower: follower.sight(motion), self.followers.values())
        sightings = dict(zip(self.followers, found, strict=True))
        distractors = {number: each for number, each in sightings.items() if each and each.is_distractor}
        seen = {number: each for number, each in sightings.items() if each and not each.is_distractor}
        seen = yield_to_rivals(seen, {number: self.followers[number].size for number in seen})
        for number, follower in self.followers.items():
            follower.accept(seen.get(number, distractors.get(number)), motion)
        seen = {number: sighting for number, sighting in seen.items() if sighting.size}
        figures = {number: self.followers[number].figures for number in seen}
        return partial(self._result, sorted(self.followers), seen, figures, motion.current.rgb)

    def _result(
        self, numbers: list[int], seen: dict[int, Sighting], figures: dict[int, np.ndarray], rgb: np.ndarray
    ) -> TrackedFrame:
        claims = {number: _at_full_resolution(sighting, rgb, self.weights) for number, sighting in seen.items()}
        mask, probability = settle_claims(claims.items(), np.zeros(rgb.shape[:2], self.dtype))
        for claim in claims.values():
            mask[claim.window] *= probability[claim.window] > 127
        objects = []
        for number in numbers:
            lost = number not in claims or number not in mask[claims[number].window]
            objects.append(
                ObjectState(number, lost, 0.0 if lost else track_confidence(figures[number], self.weights), None)
            )
        return TrackedFrame(mask, tuple(objects), probability)

    def state(self) -> dict[str, np.ndarray]:
        return {
            f"{number}.{name}": values
            for number, follower in self.followers.items()
            for name, values in follower.state().items()
        }

    def restore(self, state: dict[str, np.ndarray]) -> None:
        for number, follower in self.followers.items():
            follower.restore(part_of(state, f"{number}."))


def _at_full_resolution(sighting: Sighting, rgb: np.ndarray, weights: Weights) -> Patch:
    window, probability = sighting.view.window, to_bytes(sighting.probability)
    if sighting.view.zoom >= 1:  # the edge network knows less than the tracker's, and has no more pixels to see
        return Patch.at(window, resize(probability, shape_of(window)))
    return Patch.at(window, sharpen(rgb[window], probability, None, weights))
