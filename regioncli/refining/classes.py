"""A map of classes or instances: each is refined on its own scale, beside the others, and they vie for the pixels."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from regioncli.geometry import Window, bounds_of_ids, filled_from_nearest, outline_length, widen
from regioncli.refining.adaptive import Care, Refiner
from regioncli.refining.edges import in_bytes
from regioncli.refining.ranks import rank_ids
from regioncli.refining.shapes import specks
from regioncli.results import Patch, RefinedObject, Refinement
from regioncli.settings.adaptive import AdaptiveSettings
from regioncli.threads import map_in_threads

_HOLDERS_SHARE = 32
"""Of 255: a pixel that no class wants more than this stays with the class that it had."""
_GROUND_SHARE = 0.5
_FROM_BOTH_SIDES = Care(object_size=80, passes=1, reaches=(1,))
"""In a map that fills the image each border is refined twice, and more care for either side gains nothing."""
_MOST_EVENED = 5


def refine_classes(
    image: np.ndarray, given: np.ndarray, frozen: np.ndarray | None, settings: AdaptiveSettings
) -> Refinement:
    """Refine a map of ids. No id vanishes, and `frozen` pixels stay. Only the order of the ids counts."""
    ids, regions = numbered_regions(given if frozen is None else filled_from_nearest(given, frozen))
    has_ground = not regions.all()
    windows, care = bounds_of_ids(regions), Care() if has_ground else _FROM_BOTH_SIDES
    # A map is judged by the mean over its regions, in which single losses even out.
    care = replace(care, cost_of_harm=care.cost_of_harm / np.clip(len(windows), 1, _MOST_EVENED))
    refiner = Refiner(image, settings, care)

    def neighbors(number: int, window: Window) -> np.ndarray | None:
        others = (regions[window] != number) & (regions[window] != 0)
        return in_bytes(others) if others.any() else None

    def refine_one(number: int) -> RefinedObject:
        rough = Patch.at(windows[number], in_bytes(regions[windows[number]] == number))
        return refiner.refine(rough, partial(neighbors, number))

    results = map_in_threads(refine_one, windows)
    claims = [(number, result.probability) for number, result in zip(windows, results, strict=True)]
    winners, probability = settle_claims(claims, regions)
    winners[(probability < 128) & _near_ground(regions, claims)] = 0
    winners = _without_specks(winners, regions)
    while len(vanished := np.setdiff1d(np.arange(not has_ground, len(ids)), rank_ids(winners)[0])):
        restored = np.isin(regions, vanished)
        winners[restored] = regions[restored]
    mask = ids[winners]
    if frozen is not None:
        mask[frozen] = given[frozen]
    probability = np.where(
        mask != 0, probability.clip(128 if has_ground else 255), probability.clip(0, 127 * has_ground)
    )
    after, before = np.mean([(each.confidence, each.given_confidence) for each in results] or [(1, 1)], axis=0).tolist()
    return Refinement(mask, after, probability, before)


def numbered_regions(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ids, and a map of numbers such that `ids[numbers]` is `labels`. 0 is the ground, which takes what others give up.

    The lowest id is the ground if it lies along most borders, as a background does. Else it is a class like any other.
    """
    ids, ranks = rank_ids(labels)
    if outline_length(ranks == 0) >= _GROUND_SHARE * outline_length(ranks):
        return ids, ranks
    return np.append(ids[:1], ids), ranks.astype(np.min_scalar_type(len(ids))) + 1


def _near_ground(regions: np.ndarray, claims: Iterable[tuple[int, Patch]]) -> np.ndarray:
    """Where the ground may spread: elsewhere, what one region gives up can only go to another."""
    near = np.ones(regions.shape, bool)
    for number, claim in claims:
        if (part := regions[claim.window]).all():
            near[claim.window] &= part != number
    return near


def _without_specks(winners: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Give the crumbs that the competition leaves to what lies around them."""
    crumbs = specks(winners == 0, given == 0)
    for number, window in bounds_of_ids(winners).items():
        window = widen(window, 8, given.shape)
        crumbs[window] |= specks(winners[window] == number, given[window] == number)
    return filled_from_nearest(winners, crumbs) if crumbs.any() else winners


def settle_claims(claims: Iterable[tuple[int, Patch]], holders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel the id with the highest uint8 probability, else its holder; and the sum of the probabilities."""
    winners, total = holders.copy(), np.zeros(holders.shape, np.uint8)
    best = (holders != 0).view(np.uint8) * np.uint8(_HOLDERS_SHARE)
    for number, claim in claims:
        winners[claim.window][claim.values > best[claim.window]] = number
        np.maximum(best[claim.window], claim.values, out=best[claim.window])
        total[claim.window] = cv2.add(total[claim.window], claim.values)
    return winners, total
