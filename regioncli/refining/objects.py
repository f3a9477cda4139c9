"""All the objects of an image together: each knows its neighbours, and those that were apart stay apart."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from regioncli.geometry import Window, overlap, painted, within
from regioncli.refining.adaptive import Refiner
from regioncli.refining.edges import in_bytes
from regioncli.refining.shapes import specks
from regioncli.results import Patch, RefinedObject
from regioncli.threads import map_in_threads

_NESTED, _NESTED_BOX = 0.3, 0.75
"""An object of which another covers this share, as a person covers a tie, does not compete with it."""
_HOLDERS_LEAD = np.int16(32)
"""Of 510: what it counts, in a contest for a pixel, to have had it."""


class _Index:
    """Finds the patches that reach into a window."""

    def __init__(self, patches: Sequence[Patch]) -> None:
        self._ends = (
            np.array([[(side.start, side.stop) for side in each.window] for each in patches]).reshape(-1, 2, 2).T
        )

    def near(self, window: Window) -> list[int]:
        (tops, lefts), (bottoms, rights) = self._ends
        rows, columns = window
        found = (tops < rows.stop) & (bottoms > rows.start) & (lefts < columns.stop) & (rights > columns.start)
        return np.flatnonzero(found).tolist()


def refine_together(refiner: Refiner, objects: Sequence[Patch], boxes: Sequence[bool]) -> list[RefinedObject]:
    """Refine boolean patches. `boxes` marks those that are only a box."""
    given = [replace(patch, values=in_bytes(patch.values)) for patch in objects]
    index = _Index(given)

    def are_rivals(first: int, second: int) -> bool:
        limit = _NESTED_BOX if boxes[first] or boxes[second] else _NESTED
        return first != second and _shared(objects[first], objects[second]) < limit

    def neighbors(own: int, window: Window) -> np.ndarray | None:
        others = [given[other] for other in index.near(window) if not boxes[other] and are_rivals(own, other)]
        return painted(others, window) & ~painted([given[own]], window) if others and not boxes[own] else None

    results = map_in_threads(
        lambda own: refiner.refine(given[own], partial(neighbors, own), boxes[own]), range(len(given))
    )
    claims = [result.probability for result in results]
    index, settled = _Index(claims), []
    for own, claim in enumerate(claims):
        lost = np.zeros(claim.values.shape, bool)
        for other in index.near(claim.window):
            window = overlap(claim.window, claims[other].window)
            assert window
            mine, theirs = (each.values[within(window, each.window)] for each in (claim, claims[other]))
            contested = (mine > 127) & (theirs > 127)
            if contested.any() and are_rivals(own, other):
                held, held_by_other = (painted([given[n]], window) > 0 for n in (own, other))
                if not (boxes[own] or boxes[other]):
                    contested &= ~(held & held_by_other)
                lead = 2 * (mine.astype(np.int16) - theirs) + _HOLDERS_LEAD * (
                    held.view(np.int8) - held_by_other.view(np.int8)
                )
                lost[within(window, claim.window)] |= contested & (lead + (1 if own < other else -1) < 0)
        settled.append(_without(claim, lost, given[own]) if lost.any() else claim)
    return [replace(result, probability=claim) for result, claim in zip(results, settled, strict=True)]


def _shared(first: Patch, second: Patch) -> float:
    """The share of the smaller of two boolean patches that the other covers."""
    window = overlap(first.window, second.window)
    common = window and np.count_nonzero(
        first.values[within(window, first.window)] & second.values[within(window, second.window)]
    )
    return common / min(np.count_nonzero(first.values), np.count_nonzero(second.values)) if common else 0.0


def _without(claim: Patch, lost: np.ndarray, given: Patch) -> Patch:
    """A claim less the pixels that it lost, and the crumbs that this leaves; the object as given if that is all."""
    inside = (claim.values > 127) & ~lost
    inside &= ~specks(inside, painted([given], claim.window) > 0)
    return replace(claim, values=np.where(inside, claim.values, claim.values.clip(0, 127))) if inside.any() else given
