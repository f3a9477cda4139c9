"""Connected pieces of a label map, and where they meet."""

from collections.abc import Iterator

import numpy as np

VOID = -1
"""In a map of pieces or regions, the pixels that belong to none."""

NEIGHBOURS = ((np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1, :], np.s_[1:, :]))
"""The two views of a map that pair each pixel with the one to its right, and the two for the one below."""

_PIXELS_IN_A_STRIP = 1 << 18
_FEWEST_ROWS = 64


def strips(shape: tuple[int, ...]) -> Iterator[slice]:
    """Bands of rows, small enough for the arrays made from one to stay in the processor's cache."""
    rows = max(_FEWEST_ROWS, _PIXELS_IN_A_STRIP // shape[1])
    return (slice(top, min(top + rows, shape[0])) for top in range(0, shape[0], rows))


def connect(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the components of a graph of `count` nodes from 0, in the order of their lowest nodes."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    return connected_components(coo_array((np.ones(len(first)), (first, second)), (count, count)), directed=False)[1]


def find_pieces(labels: np.ndarray, void: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Number the 8-connected pieces from 0 in reading order. Returns their int32 map, and the label of each.

    `void` marks all the pixels of the labels to leave out.
    """
    pieces = np.empty(labels.shape, np.int32)
    count, firsts, seams = 0, [], [np.empty((2, 0), np.int32)]
    for rows in strips(labels.shape):
        above = max(rows.start - 1, 0)  # a row that both strips number, by which their pieces are joined
        own, first_pixels = _strip_pieces(np.ascontiguousarray(labels[above : rows.stop]))
        own += count
        if rows.start:
            seams.append(np.stack([pieces[above], own[0]]))
        pieces[above : rows.stop] = own
        firsts.append(first_pixels + above * labels.shape[1])
        count += len(first_pixels)
    numbers = connect(count, *np.concatenate(seams, axis=1))
    corners = np.unravel_index(np.concatenate(firsts)[_first_of_each(numbers)], labels.shape)
    piece_labels = labels[corners]
    if void is not None:
        kept = ~void[corners]
        numbers = np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, np.int32(VOID))[numbers]
        piece_labels = piece_labels[kept]
    for rows in strips(labels.shape):
        pieces[rows] = numbers.take(pieces[rows])
    return pieces, piece_labels


def _strip_pieces(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The map of pieces, found by linking runs, and the flat index of each one's first pixel."""
    width = labels.shape[1]
    starts = np.ones(labels.shape, bool)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=starts[:, 1:])
    run_starts = np.flatnonzero(starts)
    runs = np.repeat(np.arange(len(run_starts), dtype=np.int32), np.diff(run_starts, append=labels.size))
    links = [(0, width, (labels[:-1] == labels[1:]) & (starts[:-1] | starts[1:]))]
    corners = starts[:-1] & starts[1:]
    corners[:, 0] = False
    before = np.roll(labels, 1, axis=1)
    links += [(-1, width, corners & (before[:-1] == labels[1:])), (0, width - 1, corners & (labels[:-1] == before[1:]))]
    ends = np.hstack([np.flatnonzero(linked) + np.array([[above], [below]]) for above, below, linked in links])
    piece_of_run = connect(len(run_starts), *runs.take(ends))
    return piece_of_run.take(runs).reshape(labels.shape), run_starts[_first_of_each(piece_of_run)]


def _first_of_each(numbers: np.ndarray) -> np.ndarray:
    """Where each of `connect`'s numbers first occurs."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


def paint(values: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """The int32 map of a value for each piece. The void stays."""
    return np.append(values, VOID).astype(np.int32)[pieces]


def areas_of(pieces: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The number of pixels in each piece, or the sum of a plane of `weights` over it."""
    sums = np.zeros(pieces.max() + 2, np.int64 if weights is None else np.float64)  # the last is the void's
    for rows in strips(pieces.shape):
        np.add.at(sums, pieces[rows].ravel(), 1 if weights is None else weights[rows].astype(np.float64).ravel())
    return sums[:VOID]


def find_contacts(pieces: np.ndarray, rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of every two pixels side by side in different pieces, the lower-numbered piece's first.

    With `rows`, only those pairs whose upper or left pixel is in that many rows from the top.
    """
    found = []
    for (one, other), step in zip(NEIGHBOURS, (1, pieces.shape[1]), strict=True):
        meet = np.zeros(pieces.shape, bool)
        meet[one] = (pieces[one] != pieces[other]) & (np.minimum(pieces[one], pieces[other]) != VOID)
        here = np.flatnonzero(meet[:rows])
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
