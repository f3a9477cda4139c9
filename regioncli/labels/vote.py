"""The paper's vote at a small radius, for the pixels along boundaries alone."""

import numpy as np

from regioncli.density.exponential import exp_in_place
from regioncli.labels.colors import PerceptualColors
from regioncli.labels.pieces import VOID, areas_of, find_contacts, find_pieces, heaviest, strips
from regioncli.threads import map_in_threads

_RADIUS = 6
_COLOR_BANDWIDTH = 6.0
_PIXELS_AT_ONCE = 1 << 10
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

    def __init__(self, colors: PerceptualColors) -> None:
        height, self._width, count = colors.levels.shape
        spare = -count % 4  # a pixel of whole words is fetched in one step
        self._levels = np.zeros((height * self._width, count + spare), np.uint8)
        for index in range(count):
            self._levels[:, index] = colors.levels[..., index].ravel()
        self._exponents = np.pad(-0.5 * (colors.units / _COLOR_BANDWIDTH) ** 2, (0, spare))
        self._voters, self._around = ((steps @ (self._width + 2 * _RADIUS, 1))[:, None] for steps in (_VOTERS, _AROUND))
        self._unpadded_voters = (_VOTERS @ (self._width, 1))[:, None]

    def settle(self, regions: np.ndarray, passes: int, majority: float = 1) -> np.ndarray:
        """Move each boundary pixel to a region that it touches, if that has `majority` times its own density there.

        A region that would lose most of its pixels keeps them all.
        """
        voted = regions
        for _ in range(passes):
            voted = self._move_boundaries(voted, majority)
        moved = np.flatnonzero(voted != regions)
        areas, formers = areas_of(regions), regions.take(moved)
        restored = moved[(np.bincount(formers, minlength=len(areas)) > areas / 2)[formers]]
        voted.put(restored, regions.take(restored))
        return voted

    def reconnect(self, regions: np.ndarray) -> np.ndarray:
        """Leave each region its largest piece alone, and fill the others."""
        pieces, owners = find_pieces(regions, regions == VOID)
        stray = np.ones(len(owners) + 1, bool)
        stray[heaviest(owners, areas_of(pieces))] = stray[VOID] = False
        return self.fill(regions, stray[pieces])

    def _move_boundaries(self, regions: np.ndarray, majority: float) -> np.ndarray:
        padded = np.pad(regions, _RADIUS, constant_values=VOID)
        voted = regions.copy()

        def vote_in(rows: slice) -> None:
            top = rows.start + _RADIUS - 1
            strip = padded[top : rows.stop + _RADIUS + 1]  # with the rows above and below, which its pixels touch
            rivals = np.full_like(strip, VOID)
            first, second = find_contacts(strip)
            rivals.ravel()[first], rivals.ravel()[second] = strip.take(second), strip.take(first)
            rivals[[0, -1]] = VOID
            pixels = np.flatnonzero(rivals != VOID)
            candidates = np.stack([strip.take(pixels), rivals.take(pixels)])
            pixels += top * padded.shape[1]
            own, rival = self._densities(padded, pixels, candidates)
            moving = rival > majority * own
            voted.put(self._unpadded(pixels[moving]), candidates[1, moving])

        map_in_threads(vote_in, strips(regions.shape))
        return voted

    def fill(self, regions: np.ndarray, holes: np.ndarray) -> np.ndarray:
        """Give the pixels of `holes` to the regions around them, from the rim inward. What none reaches stays."""
        padded, waiting = np.pad(regions, _RADIUS, constant_values=VOID), np.pad(holes, _RADIUS).ravel()
        pixels = np.flatnonzero(waiting)
        padded.put(pixels, VOID)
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
        densities, centres = np.empty(candidates.shape, np.float32), self._unpadded(pixels)
        for start in range(0, len(pixels), _PIXELS_AT_ONCE):
            some = slice(start, start + _PIXELS_AT_ONCE)
            # Voters beyond the image get some other pixel's colour, but they are void.
            steps = self._levels.take(centres[some] + self._unpadded_voters, axis=0, mode="clip").astype(np.float32)
            steps -= self._levels.take(centres[some], axis=0).astype(np.float32)
            exponents = np.square(steps, out=steps).reshape(-1, len(self._exponents)) @ self._exponents
            weights = exp_in_place(exponents.reshape(len(_VOTERS), -1), -30)
            votes = padded.take(pixels[some] + self._voters)
            for row, density in zip(candidates, densities, strict=True):
                np.einsum("vn,vn->n", weights, (votes == row[some]).astype(np.float32), out=density[some])
        return densities

    def _unpadded(self, pixels: np.ndarray) -> np.ndarray:
        """Flat indices into a padded map, as indices into the image."""
        return pixels - 2 * _RADIUS * (pixels // (self._width + 2 * _RADIUS)) - _RADIUS * (self._width + 1)
