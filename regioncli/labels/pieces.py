"""Connected pieces of a label map, and where they meet."""

import numpy as np

VOID = -1
"""In a map of pieces or regions, the pixels that belong to none."""

NEIGHBOURS = ((np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1, :], np.s_[1:, :]))
"""The two views of a map that pair each pixel with the one to its right, and the two for the one below."""


def connect(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the components of a graph of `count` nodes from 0, in the order of their lowest nodes."""
    nodes = np.arange(count, dtype=np.int32)
    roots = nodes.copy()
    while len(first):
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(further := roots[roots], roots):
            roots = further
        first, second = roots[first], roots[second]
        apart = first != second
        first, second = first[apart], second[apart]
    return (np.cumsum(roots == nodes, dtype=np.int32) - 1)[roots]


def find_pieces(labels: np.ndarray, void: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Number the 8-connected pieces from 0 in reading order. Returns their int32 map, and the label of each.

    `void` marks all the pixels of the labels to leave out.
    """
    same_across, same_down = (labels[one] == labels[other] for one, other in NEIGHBOURS)
    starts = np.ones(labels.shape, bool)
    starts[:, 1:] = ~same_across
    runs = np.cumsum(starts, dtype=np.int32).reshape(labels.shape)
    runs -= 1
    links: list[tuple] = [(*NEIGHBOURS[1], same_down & (starts[:-1] | starts[1:]))]
    for above, below in ((np.s_[:-1, :-1], np.s_[1:, 1:]), (np.s_[:-1, 1:], np.s_[1:, :-1])):
        links.append((above, below, (labels[above] == labels[below]) & starts[:-1, 1:] & starts[1:, 1:]))
    first, second = (np.concatenate([runs[link[end]][link[2]] for link in links]) for end in (0, 1))
    piece_of_run = connect(int(runs[-1, -1]) + 1, first, second)

    first_runs = np.flatnonzero(np.diff(np.maximum.accumulate(piece_of_run), prepend=-1))
    piece_labels = labels[starts][first_runs]
    if void is not None:
        kept = ~void[starts][first_runs]
        piece_of_run = np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, np.int32(VOID))[piece_of_run]
        piece_labels = piece_labels[kept]
    return piece_of_run[runs], piece_labels


def paint(values: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """The int32 map of a value for each piece. The void stays."""
    return np.append(values, VOID).astype(np.int32)[pieces]


def areas_of(pieces: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The number of pixels in each piece, or the sum of a plane of `weights` over it."""
    return np.bincount(np.add(pieces.ravel(), 1, dtype=np.intp), None if weights is None else weights.ravel())[1:]


def find_contacts(pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of every two pixels side by side in different pieces, the lower-numbered piece's first."""
    found = []
    for (one, other), step in zip(NEIGHBOURS, (1, pieces.shape[1]), strict=True):
        meet = np.zeros(pieces.shape, bool)
        meet[one] = (pieces[one] != pieces[other]) & (np.minimum(pieces[one], pieces[other]) != VOID)
        here = np.flatnonzero(meet)
        swap = (pieces.take(here) > pieces.take(here + step)) * step
        found.append((here + swap, here + step - swap))
    first, second = (np.concatenate(ends) for ends in zip(*found, strict=True))
    return first, second


def group_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pairs of two arrays of numbers from 0, as (2, pairs), and the index of each given pair in them."""
    keys, group = np.unique(first.astype(np.int64) << 32 | second, return_inverse=True)
    return np.stack([keys >> 32, keys & 0xFFFFFFFF]).astype(np.int32), group


def heaviest(groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each group that occurs, in ascending order, the index of its heaviest member (the first, in a tie)."""
    order = np.lexsort((-weights, groups))
    return order[np.flatnonzero(np.diff(groups[order].astype(np.int64), prepend=-1))]
