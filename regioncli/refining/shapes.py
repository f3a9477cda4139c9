"""Clean shapes: a piece or a hole comes, goes or swells only on strong evidence. Everything is uint8 probabilities."""

from collections.abc import Iterator

import cv2
import numpy as np

from regioncli.geometry import Window, bounds_of_ids

SPECK = 10
"""A new piece or hole of fewer pixels is never kept."""
_STRONG = 0.75 * 255
"""The mean probability that counts as strong evidence."""
_PLAIN_SHARE = 0.05
"""A piece of this share of the object's area is no accident."""
_SAME_PIECE = 0.2
"""A piece goes on from a given one if it shares so much of the larger of the two."""
_SWOLLEN = 3
_SMALL_OBJECT = 400


def clean(probability: np.ndarray, given: np.ndarray, is_box: bool = False) -> np.ndarray:
    """Take back the changes of topology, from the boolean mask `given`, that the evidence does not bear out."""
    inside = probability > 127
    if not inside.any():
        return np.where(given, np.uint8(128), probability)
    areas = int(np.count_nonzero(inside)), int(np.count_nonzero(given))
    outlines = [_outlines(mask) for mask in (inside, given)]
    if max(pieces for pieces, _ in outlines) > 1 or areas[0] > _SWOLLEN * areas[1]:
        probability = _clean_side(probability, given, areas[0], 8, is_box)
    if any(holes for _, holes in outlines):
        probability = ~_clean_side(~probability, ~given, areas[0], 4, is_box)
    return probability


def _outlines(mask: np.ndarray) -> tuple[int, int]:
    """The numbers of pieces and of holes."""
    hierarchy = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)[1]
    holes = int(np.count_nonzero(hierarchy[0, :, 3] >= 0))
    return hierarchy.shape[1] - holes, holes


class _Pieces:
    """The connected pieces of a boolean mask, numbered from 1. OpenCV's own statistics take five times as long."""

    def __init__(self, mask: np.ndarray, connectivity: int) -> None:
        self.numbers = cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)[1]
        self.windows = bounds_of_ids(self.numbers)
        self.sizes = np.array([0, *(np.count_nonzero(self.numbers[box] == n) for n, box in self.windows.items())])

    def smaller(self, area: int) -> Iterator[tuple[Window, np.ndarray, int]]:
        """The window, pixels and size of each, but for one that is most of a large object or of its surroundings."""
        for number, window in self.windows.items():
            if self.sizes[number] < max(area / 2, _SMALL_OBJECT):
                yield window, self.numbers[window] == number, self.sizes[number]


def _clean_side(probability: np.ndarray, given: np.ndarray, area: int, connectivity: int, is_box: bool) -> np.ndarray:
    """For the pieces of one side: the object, or what surrounds it."""
    inside = probability > 127
    new, old = _Pieces(inside, connectivity), _Pieces(given, connectivity)
    flipped, largest = np.zeros(inside.shape, bool), new.sizes.max()
    for window, piece, size in new.smaller(area):
        shared = np.bincount(old.numbers[window][piece], minlength=2)[1:]
        before = old.sizes[shared.argmax() + 1] if shared.any() else 0
        is_strong = size >= SPECK and probability[window][piece].mean() > _STRONG
        if before and shared.max() >= _SAME_PIECE * before:
            added = piece & ~given[window]
            if size > _SWOLLEN * shared.sum() and probability[window][added].mean() <= _STRONG:
                flipped[window] |= added
        elif not is_strong and (size < _PLAIN_SHARE * area or not before) and size < largest:
            flipped[window] |= piece
    for window, piece, _ in () if is_box else old.smaller(area):
        kept = inside[window] & ~flipped[window]
        if not kept[piece].any() and 255 - probability[window][piece].mean() <= _STRONG:
            flipped[window][piece] = ~inside[window][piece]
    return cv2.copyTo(~probability, flipped.view(np.uint8), probability.copy()) if flipped.any() else probability


def take_back_leaks(probability: np.ndarray, given: np.ndarray, rim: np.ndarray) -> np.ndarray:
    """Undo growth that runs into the `rim` of a working window, where it would end in a straight cut."""
    grown = cv2.connectedComponents(((probability > 127) & ~given).view(np.uint8))[1]
    leaks = np.isin(grown, grown[rim]) & (grown > 0)
    return np.where(leaks, np.uint8(127), probability)


def specks(mask: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The tiny pieces of a boolean mask that do not go on from a small piece of the boolean mask `given`."""
    new = _Pieces(mask, 8)
    is_tiny = (new.sizes > 0) & (new.sizes < SPECK)
    if not is_tiny.any():
        return np.zeros_like(mask)
    old = _Pieces(given, 8)
    is_tiny[new.numbers[given & (old.sizes < SPECK / _SAME_PIECE)[old.numbers]]] = False
    return is_tiny[new.numbers]
