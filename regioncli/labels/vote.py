"""The paper's vote at a small radius, for the pixels along boundaries alone."""

from collections.abc import Callable
from functools import partial

import numpy as np

from regioncli.density.exponential import exp_in_place
from regioncli.labels.colors import PerceptualColors
from regioncli.labels.pieces import NEIGHBOURS, VOID, areas_of, find_pieces, heaviest, strips
from regioncli.threads import map_in_threads

Odds = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From pixels' flat indices and their (2, pixels) own and rival regions, to a factor on each rival's density."""

_RADIUS = 6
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
    """Votes on one image's colours. Maps hold int32 numbers from 0, and VOID, which has no vote."""

    def __init__(self, colors: PerceptualColors, color_bandwidth: float = 6.0) -> None:
        height, self._width, count = colors.levels.shape
        spare = -count % 4  # a pixel of whole words is fetched in one step
        self._levels = np.zeros((height * self._width, count + spare), np.uint8)
        for index in range(count):
            self._levels[:, index] = colors.levels[..., index].ravel()
        self._exponents = np.pad(-0.5 * (colors.units / color_bandwidth) ** 2, (0, spare))
        self._voters, self._around = ((steps @ (self._width + 2 * _RADIUS, 1))[:, None] for steps in (_VOTERS, _AROUND))
        self._unpadded_voters = (_VOTERS @ (self._width, 1))[:, None]

    def settle(self, regions: np.ndarray, passes: int, majority: float = 1, odds: Odds | None = None) -> np.ndarray:
        """Move each boundary pixel to a region that it touches, if that has `majority` times its own density there.

        After the first pass, only pixels beside one that moved vote again. A region that would lose most of its pixels
        keeps them all.
        """
        padded = np.pad(regions, _RADIUS, constant_values=VOID)
        due = np.zeros(padded.shape, bool)
        for one, other in NEIGHBOURS:
            differ = padded[one] != padded[other]
            due[one] |= differ
            due[other] |= differ
        for _ in range(passes):
            bands = (np.flatnonzero(due[rows]) + rows.start * padded.shape[1] for rows in strips(due.shape))
            moves = map_in_threads(partial(self._moves, padded, majority, odds), bands)
            due[:] = False
            for pixels, rivals in moves:
                padded.put(pixels, rivals)
                due.put(pixels + self._around[:4], True)
        voted = padded[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS].copy()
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

    def _moves(
        self, padded: np.ndarray, majority: float, odds: Odds | None, pixels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Those of some pixels that are outvoted, and the regions that win them."""
        owners = padded.take(pixels)
        rivals = owners.copy()
        for side in self._around[:4]:
            beside = padded.take(pixels + side, mode="clip")
            rivals += (beside - rivals) * ((beside != owners) & (beside != VOID))
        contested = np.flatnonzero((rivals != owners) & (owners != VOID))
        pixels, candidates = pixels.take(contested), np.stack([owners.take(contested), rivals.take(contested)])
        own, rival = self._densities(padded, pixels, candidates)
        moving = rival * (odds(self._unpadded(pixels), candidates) if odds else 1) > majority * own
        return pixels[moving], candidates[1, moving]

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
