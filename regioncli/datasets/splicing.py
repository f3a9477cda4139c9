"""Several rings as one polygon, for formats that hold no holes or no separate pieces. Rings are (count, 2) x and y."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np


def joined(pieces: Sequence[np.ndarray]) -> np.ndarray:
    """One polygon that visits every piece, going to each and back along the same short line."""
    whole = pieces[0]
    for piece in pieces[1:]:
        start = _nearest(whole, piece[_nearest(piece, whole.mean(axis=0))])
        entry = _nearest(piece, whole[start])
        whole = np.concatenate([whole[: start + 1], piece[entry:], piece[: entry + 1], whole[start:]])
    return whole


def with_holes(outline: np.ndarray, *holes: np.ndarray) -> np.ndarray:
    """Cut from each hole straight left to the first side. Pillow draws cuts, and leaves gaps beside slanted ones."""
    if not holes:
        return outline
    entered = (np.roll(hole, -int(hole[:, 0].argmin()), axis=0) for hole in holes)
    rings = [outline, *sorted(entered, key=lambda hole: hole[0, 0])]
    # A hole hangs on an earlier ring, so going backward finds each one complete.
    for number, cuts in sorted(_cuts(rings).items(), reverse=True):
        parts, done = [], 0
        for side, _, hole, point in sorted(cuts):
            parts += [rings[number][done : side + 1], [point], rings[hole], [rings[hole][0], point]]
            done = side + 1
        rings[number] = np.concatenate([*parts, rings[number][done:]])
    return rings[0][(rings[0] != np.roll(rings[0], 1, axis=0)).any(axis=1)]


def _cuts(rings: Sequence[np.ndarray]) -> dict[int, list[tuple[int, float, int, np.ndarray]]]:
    """For each ring, the cuts that end on it: (which side, how far along it, the hole's ring, the point)."""
    starts, ends = np.concatenate(rings), np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])
    firsts = np.cumsum([0, *map(len, rings)])
    # Sides are sorted by the holes' rows that they cross, so that no hole looks at them all.
    rows = np.unique(starts[firsts[1:-1], 1])
    low, high = np.sort([starts[:, 1], ends[:, 1]], axis=0)
    spans = np.column_stack([rows.searchsorted(low), rows.searchsorted(high, "right")]).tolist()
    crossing = defaultdict(list)
    for side, span in enumerate(spans):
        for row in rows[slice(*span)].tolist() if low[side] < high[side] else ():
            crossing[row].append(side)
    sides_in = {row: np.array(crossing[row], int) for row in rows.tolist()}
    cuts = defaultdict(list)
    for hole in range(1, len(rings)):
        x, y = entry = rings[hole][0]
        sides = sides_in[y][sides_in[y] < firsts[hole]]
        run, rise = (ends[sides] - starts[sides]).T
        across = (starts[sides, 0] + (y - starts[sides, 1]) * run / rise).round(2 if starts.dtype == float else 0)
        if (to_left := np.flatnonzero(across <= x)).size:
            first = to_left[across[to_left].argmax()]
            side, point = sides[first], np.array([across[first], y], starts.dtype)
        else:  # a wide tolerance has cut the hole open
            point = starts[side := _nearest(rings[0], entry)]
        ring = int(firsts.searchsorted(side, "right")) - 1
        cuts[ring].append((side - firsts[ring], abs(point[1] - starts[side, 1]), hole, point))
    return cuts


def _nearest(points: np.ndarray, point: np.ndarray) -> int:
    offsets = points - point
    return int(np.einsum("ij,ij->i", offsets, offsets).argmin())
