"""How the pixels of a map relate to their neighbours."""

import numpy as np

_CHUNK = 1 << 20
_SAMPLED_ROWS = 256


def distinct(values: np.ndarray) -> np.ndarray:
    """The values that occur, sorted. Only the first pixel of each run is looked at, which is quick on masks."""
    flat, found = values.ravel(), []
    for start in range(0, flat.size, _CHUNK):
        found.append(_run_starts(np.sort(_run_starts(flat[start : start + _CHUNK]))))
    return _run_starts(np.sort(np.concatenate(found)))


def _run_starts(flat: np.ndarray) -> np.ndarray:
    return np.concatenate([flat[:1], flat[1:][flat[1:] != flat[:-1]]])


class Neighbors:
    """How pixels with values from `low` to `high` relate to their neighbours, on a sample of rows."""

    def __init__(self, values: np.ndarray, low: float, high: float) -> None:
        rows = np.flatnonzero(((values >= low) & (values <= high)).any(axis=1))
        rows = rows[:: len(rows) // _SAMPLED_ROWS + 1]
        lines = np.stack([values.take(rows + step, axis=0, mode="clip") for step in (-1, 0, 1)])
        lines = np.pad(lines, ((0, 0), (0, 0), (1, 1)), mode="edge")
        chosen = (lines[1, :, 1:-1] >= low) & (lines[1, :, 1:-1] <= high)
        up, centre, down = (line[:, 1:-1][chosen] for line in lines)
        left, right, corner = lines[1, :, :-2][chosen], lines[1, :, 2:][chosen], lines[2, :, 2:][chosen]
        self.centre = centre
        self.flat = (centre == right) & (centre == down) & (centre == corner)
        self.on_ramp = _between(up, centre, down) | _between(left, centre, right)
        self.on_peak = (centre > np.maximum(left, right)) | (centre < np.minimum(left, right))
        steps = np.maximum(np.maximum(right, down), centre) - np.minimum(np.minimum(right, down), centre)
        self.is_gentle = np.count_nonzero(steps > 2) < np.count_nonzero(steps) / 4


def _between(first: np.ndarray, middle: np.ndarray, last: np.ndarray) -> np.ndarray:
    return (np.minimum(first, last) < middle) & (middle < np.maximum(first, last))


def adjacent(values: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    """The pairs of pixels above each other, and those side by side."""
    return (values[1:], values[:-1]), (values[:, 1:], values[:, :-1])


def shrunk(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the columns that differ from the one before. Keeping them undoes an enlargement by blocks."""
    down, across = (first != second for first, second in adjacent(values))
    return np.flatnonzero(np.r_[True, down.any(axis=1)]), np.flatnonzero(np.r_[True, across.any(axis=0)])
