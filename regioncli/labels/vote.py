"""The paper's vote at a small radius, for the pixels along boundaries alone."""

import numpy as np

from regioncli.labels.pieces import VOID, areas_of, find_contacts, find_pieces, heaviest

_RADIUS = 6
_COLOR_BANDWIDTH = 6.0
_PIXELS_AT_ONCE = 1 << 11
_AROUND = np.array([(0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1)])
# Beyond the eight neighbours, every other row and column of the disc is enough.
_VOTERS = np.array(
    [
        (y, x)
        for y in range(-_RADIUS, _RADIUS + 1)
        for x in range(-_RADIUS, _RADIUS + 1)
        if y * y + x * x <= (2 if y % 2 or x % 2 else _RADIUS**2)
    ]
)


class LocalVote:
    """Votes on one image's `perceptual_colors`. Maps hold int32 numbers from 0, and VOID, which has no vote."""

    def __init__(self, colors: np.ndarray) -> None:
        self._shape = colors.shape[1:]
        self._colors = np.pad(colors, ((0, 0), (_RADIUS, _RADIUS), (_RADIUS, _RADIUS))).reshape(len(colors), -1)
        self._colors /= _COLOR_BANDWIDTH * np.sqrt(2)
        stride = np.array([self._shape[1] + 2 * _RADIUS, 1])
        self._voters, self._around = (_VOTERS @ stride)[:, None], (_AROUND @ stride)[:, None]

    def settle(self, regions: np.ndarray, passes: int, majority: float = 1) -> np.ndarray:
        """Move each boundary pixel to a region that it touches, if that has `majority` times its own density there.

        A region that would lose most of its pixels keeps them all.
        """
        voted = regions
        for _ in range(passes):
            voted = self._move_boundaries(voted, majority)
        areas = areas_of(regions)
        worn_away = np.bincount(regions[voted != regions], minlength=len(areas)) > areas / 2
        return np.where(worn_away[regions], regions, voted)

    def reconnect(self, regions: np.ndarray) -> np.ndarray:
        """Leave each region its largest piece alone, and fill the others."""
        pieces, owners = find_pieces(regions, regions == VOID)
        stray = np.ones(len(owners) + 1, bool)
        stray[heaviest(owners, areas_of(pieces))] = stray[VOID] = False
        return self.fill(regions, stray[pieces])

    def _move_boundaries(self, regions: np.ndarray, majority: float) -> np.ndarray:
        padded = np.pad(regions, _RADIUS, constant_values=VOID)
        rivals = np.full_like(padded, VOID)
        first, second = find_contacts(padded)
        rivals.ravel()[first], rivals.ravel()[second] = padded.take(second), padded.take(first)
        pixels = np.flatnonzero(rivals != VOID)
        own, rival = self._densities(padded, pixels, np.stack([padded.take(pixels), rivals.take(pixels)]))
        moving = pixels[rival > majority * own]
        padded.ravel()[moving] = rivals.take(moving)
        return padded[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS]

    def fill(self, regions: np.ndarray, holes: np.ndarray) -> np.ndarray:
        """Give the pixels of `holes` to the regions around them, from the rim inward. What none reaches stays."""
        padded = np.pad(np.where(holes, np.int32(VOID), regions), _RADIUS, constant_values=VOID)
        waiting = np.pad(holes, _RADIUS).ravel()
        pixels = np.flatnonzero(waiting)
        while len(pixels := pixels[padded.take(pixels + self._around).max(axis=0, initial=VOID) != VOID]):
            around = padded.take(pixels + self._around)
            densities = np.where(around == VOID, -1, self._densities(padded, pixels, around))
            padded.ravel()[pixels] = np.choose(densities.argmax(axis=0), around)
            waiting[pixels] = False
            pixels = (pixels + self._around).ravel()
            pixels = np.unique(pixels[waiting[pixels]])
        filled = padded[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS]
        return np.where(filled == VOID, regions, filled)

    def _densities(self, padded: np.ndarray, pixels: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Equation 5 for each pixel's column of `candidates`."""
        densities = np.empty(candidates.shape, np.float32)
        for start in range(0, len(pixels), _PIXELS_AT_ONCE):
            some = slice(start, start + _PIXELS_AT_ONCE)
            voters = pixels[some] + self._voters
            squares = sum(np.square(plane.take(voters) - plane.take(pixels[some])) for plane in self._colors)
            weights, votes = np.exp(-np.minimum(squares, 30)), padded.take(voters)
            densities[:, some] = [(weights * (votes == row)).sum(axis=0) for row in candidates[:, some]]
        return densities
