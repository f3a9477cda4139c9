"""Several rings as one polygon, for formats that hold no holes or no separate pieces. Rings are (count, 2) x and y."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

_FEW = 512


def joined(pieces: Sequence[np.ndarray]) -> np.ndarray:
    """One polygon that visits every piece, going to each and back along the same short line."""
    if len(pieces) == 1:
        return pieces[0]
    centres = np.array([piece.mean(axis=0) for piece in pieces])
    branches = defaultdict(list)
    for child, parent in enumerate(_neighbours_before(centres), 1):
        entry = _nearest(pieces[child], centres[parent])
        start = _nearest(pieces[parent], pieces[child][entry])
        branches[parent].append((start, child, _nearest(pieces[child], pieces[parent][start])))
    # A stack of what is left to go round: stretches of points, and pieces with the vertex where they are entered.
    stretches: list[np.ndarray] = []
    pending: list[np.ndarray | tuple[int, int]] = [(0, 0)]
    while pending:
        if isinstance(step := pending.pop(), np.ndarray):
            stretches.append(step)
            continue
        (number, entry), piece = step, pieces[step[0]]
        ring, end = np.concatenate([piece[entry:], piece[: entry + 1]]), None
        for at, *branch in sorted((((at - entry) % len(piece), *rest) for at, *rest in branches[number]), reverse=True):
            pending += [ring[at:end], (branch[0], branch[1])]
            end = at + 1
        pending.append(ring[:end])
    return np.concatenate(stretches)[:-1]


def _neighbours_before(centres: np.ndarray) -> list[int]:
    """For each point but the first, a near one that comes earlier. They are looked up in batches that double."""
    parents = [_nearest(centres[:at], centres[at]) for at in range(1, min(len(centres), _FEW))]
    while (known := len(parents) + 1) < len(centres):
        from scipy.spatial import KDTree

        parents += KDTree(centres[:known]).query(centres[known : 2 * known])[1].tolist()
    return parents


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
            done, rings[hole] = side + 1, outline  # let go of it, or nested holes would be held many times over
        rings[number] = np.concatenate([*parts, rings[number][done:]])
    return rings[0][(rings[0] != np.roll(rings[0], 1, axis=0)).any(axis=1)]


def _cuts(rings: Sequence[np.ndarray]) -> dict[int, list[tuple[int, float, int, np.ndarray]]]:
    """For each ring, the cuts that end on it: (which side, how far along it, the hole's ring, the point)."""
    starts, ends = np.concatenate(rings), np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])
    firsts = np.cumsum([0, *map(len, rings)])
    # Sides are sorted by the holes' rows that they cross, so that no hole looks at them all.
    entries = starts[firsts[1:-1]]
    rows, row_of_hole = np.unique(entries[:, 1], return_inverse=True)
    low, high = np.sort([starts[:, 1], ends[:, 1]], axis=0)
    first_rows = rows.searchsorted(low)
    spans = (rows.searchsorted(high, "right") - first_rows) * (low < high)
    crossed = np.repeat(first_rows + spans - spans.cumsum(), spans) + np.arange(spans.sum())
    sides_in = _grouped(np.repeat(np.arange(len(starts)), spans), crossed, len(rows))
    holes_in = _grouped(np.arange(1, len(rings)), row_of_hole, len(rows))
    cuts = defaultdict(list)
    for y, sides, holes in zip(rows, sides_in, holes_in, strict=True):
        run, rise = (ends[sides] - starts[sides]).T
        across = (starts[sides, 0] + (y - starts[sides, 1]) * run / rise).round(2 if starts.dtype == float else 0)
        for hole in holes.tolist():
            if (to_left := np.flatnonzero((across <= entries[hole - 1, 0]) & (sides < firsts[hole]))).size:
                first = to_left[across[to_left].argmax()]
                side, point = sides[first], np.array([across[first], y], starts.dtype)
            else:  # a wide tolerance has cut the hole open
                point = starts[side := _nearest(rings[0], entries[hole - 1])]
            ring = int(firsts.searchsorted(side, "right")) - 1
            cuts[ring].append((side - firsts[ring], abs(point[1] - starts[side, 1]), hole, point))
    return cuts


def _grouped(values: np.ndarray, groups: np.ndarray, count: int) -> list[np.ndarray]:
    return np.split(values[groups.argsort(kind="stable")], np.bincount(groups, minlength=count).cumsum()[:-1])


def _nearest(points: np.ndarray, point: np.ndarray) -> int:
    offsets = points - point
    return int(np.einsum("ij,ij->i", offsets, offsets).argmin())
