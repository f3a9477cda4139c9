"""Several classes or instances at once: each is refined on its own scale, and then they compete for the pixels."""

from collections.abc import Iterable

import cv2
import numpy as np

from regioncli.geometry import bounds_of_ids, filled_from_nearest
from regioncli.mask_kinds import distinct
from regioncli.refining.adaptive import refine_object
from regioncli.results import Patch, Refinement
from regioncli.settings.adaptive import AdaptiveSettings

_HOLDERS_SHARE = 32
"""Of 255: a pixel that no class wants more than this stays with the class that it had."""


def refine_classes(
    image: np.ndarray, given: np.ndarray, settings: AdaptiveSettings, frozen: np.ndarray | None = None
) -> Refinement:
    """Refine a map of ids, in which 0, if it occurs, is the background. No id vanishes, and `frozen` pixels stay."""
    filled = given if frozen is None else filled_from_nearest(given, frozen)
    claims, confidences = [], []
    for number, window in bounds_of_ids(filled).items():
        rough = (filled[window] == number).view(np.uint8) * np.uint8(255)
        refined = refine_object(image, Patch(window[0].start, window[1].start, rough), settings)
        confidences.append((refined.confidence, refined.given_confidence))
        claims.append((number, refined.probability))
    mask, probability = settle_claims(claims, filled)
    for _, claim in claims:
        # Where no background is near, what one class gives up can only go to another.
        if filled[claim.window].all():
            probability[claim.window] = 255
    mask[probability < 128] = 0
    if frozen is not None:
        mask[frozen] = given[frozen]
    ids = distinct(filled)
    while len(vanished := np.setdiff1d(ids, distinct(mask))):
        restored = np.isin(given, vanished)
        mask[restored], probability[restored] = given[restored], 128 * (given[restored] != 0)
    after, before = np.mean(confidences or [(1.0, 1.0)], axis=0).tolist()
    return Refinement(mask, after, probability, before)


def settle_claims(claims: Iterable[tuple[int, Patch]], holders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel the id with the highest uint8 probability, else its holder; and the sum of the probabilities."""
    winners, total = holders.copy(), np.zeros(holders.shape, np.uint8)
    best = (holders != 0).view(np.uint8) * np.uint8(_HOLDERS_SHARE)
    for number, claim in claims:
        winners[claim.window][claim.values > best[claim.window]] = number
        np.maximum(best[claim.window], claim.values, out=best[claim.window])
        total[claim.window] = cv2.add(total[claim.window], claim.values)
    return winners, total
