"""Several classes or instances at once: each is refined on its own scale, and then they compete for the pixels."""

from collections.abc import Iterable

import cv2
import numpy as np

from regioncli.geometry import Window
from regioncli.refining.adaptive import refine_object
from regioncli.refining.ranks import rank_ids
from regioncli.results import Patch, Refinement
from regioncli.settings.adaptive import AdaptiveSettings

_HOLDERS_SHARE = 32
"""Of 255: a pixel that no class wants more than this stays with the class that it had."""


def refine_classes(
    image: np.ndarray, given: np.ndarray, settings: AdaptiveSettings, frozen: np.ndarray | None = None
) -> Refinement:
    """Refine a map of ids, in which 0, if it occurs, is the background. No id vanishes, and `frozen` pixels stay."""
    ids, ranks = rank_ids(given if frozen is None else _filled_from_nearest(given, frozen))
    claims, confidences = [], []
    for rank, window in enumerate(_windows(ranks, len(ids))):
        if ids[rank] == 0:
            continue
        rough = (ranks[window] == rank).view(np.uint8) * np.uint8(255)
        refined = refine_object(image, Patch(window[0].start, window[1].start, rough), settings)
        confidences.append(refined.confidence)
        claims.append((ids[rank], refined.probability))
    filled = ids[ranks]
    mask, probability = settle_claims(claims, filled)
    for _, claim in claims:
        # Where no background is near, what one class gives up can only go to another.
        if filled[claim.window].all():
            probability[claim.window] = 255
    mask[probability < 128] = 0
    if frozen is not None:
        mask[frozen] = given[frozen]
    while len(vanished := np.setdiff1d(ids, rank_ids(mask)[0])):
        restored = np.isin(given, vanished)
        mask[restored], probability[restored] = given[restored], 128 * (given[restored] != 0)
    return Refinement(mask, float(np.mean(confidences)) if confidences else 1.0, probability)


def settle_claims(claims: Iterable[tuple[int, Patch]], holders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel the id with the highest uint8 probability, else its holder; and the sum of the probabilities."""
    winners, total = holders.copy(), np.zeros(holders.shape, np.uint8)
    best = (holders != 0).view(np.uint8) * np.uint8(_HOLDERS_SHARE)
    for number, claim in claims:
        np.copyto(winners[claim.window], number, where=claim.values > best[claim.window])
        np.maximum(best[claim.window], claim.values, out=best[claim.window])
        total[claim.window] = cv2.add(total[claim.window], claim.values)
    return winners, total


def _windows(ranks: np.ndarray, count: int) -> list[Window]:
    """The bounds of every rank, from the ends of its runs."""
    differs = ranks[:, 1:] != ranks[:, :-1]
    ends = np.ones(ranks.shape, bool)
    np.logical_or(differs[:, 1:], differs[:, :-1], out=ends[:, 1:-1])
    places, sides = np.nonzero(ends), []
    for along in places:
        first, last = np.full(count, along.max()), np.zeros(count, along.dtype)
        np.minimum.at(first, ranks[places], along)
        np.maximum.at(last, ranks[places], along)
        sides.append(map(slice, first.tolist(), (last + 1).tolist()))
    return list(zip(sides[0], sides[1], strict=True))


def _filled_from_nearest(ids: np.ndarray, void: np.ndarray) -> np.ndarray:
    if void.all():
        return ids
    nearest = cv2.distanceTransformWithLabels(void.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
    return ids[~void][nearest - 1]
