"""Clean a map of classes or instances. No id vanishes, and an id may keep several pieces."""

import numpy as np

from regioncli.labels.colors import PerceptualColors
from regioncli.labels.pieces import VOID, areas_of, find_contacts, find_pieces, heaviest, paint
from regioncli.labels.vote import LocalVote

_SMALLEST_SPOT = 4
_TINY_AREA = 30
_SMALL_FOR_ITS_ID, _SMALL_FOR_THE_IMAGE = 0.5, 0.002
_FEWEST_THINGS = 3
_PLAIN_CONTRAST = 30.0
_TELLING_LOG_ODDS = 3.0
_VOTES, _MAJORITY = 2, 6.0


def remove_specks(colors: PerceptualColors, pieces: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Return the int32 map of `owners`, the ranks of the pieces' ids, with its specks outvoted."""
    vote = LocalVote(colors)

    def without(specks: np.ndarray) -> np.ndarray:
        specks[heaviest(owners, areas_of(pieces))] = False
        return vote.fill(paint(owners, pieces), np.append(specks, False)[pieces])

    # Dust goes first: it would blur what lies around the other pieces.
    classes = without(areas_of(pieces) < _SMALLEST_SPOT)
    pieces, owners = find_pieces(classes, classes == VOID)
    # Noise that hangs on to a large piece is no piece of its own, but it is heavily outvoted.
    return vote.settle(without(_find_specks(colors, pieces, owners)), _VOTES, _MAJORITY)


def _find_specks(colors: PerceptualColors, pieces: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The pieces that are small, for their id and for the image, and that the image does not bear out."""
    areas = areas_of(pieces)
    largest = areas[heaviest(owners, areas)][owners]
    tiny = areas < _TINY_AREA
    small = areas < np.minimum(_SMALL_FOR_ITS_ID * largest, _SMALL_FOR_THE_IMAGE * pieces.size)
    visible = _are_visible(colors, pieces, owners, areas)
    # A class of many small things, like nuclei, keeps its faint ones too.
    of_small_things = np.bincount(owners, np.where(visible, 1, -1) * (small & ~tiny)) >= _FEWEST_THINGS
    return ~visible & (tiny | small & ~of_small_things[owners])


def _are_visible(colors: PerceptualColors, pieces: np.ndarray, owners: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Whether each piece's colour stands out from those just around it, or is its own id's and not its neighbours'."""
    first, second = find_contacts(pieces)
    inner, outer = np.concatenate([first, second]), np.concatenate([second, first])
    piece, beside = pieces.take(inner), owners[pieces.take(outer)]
    ring = 2 * outer - inner  # one pixel further out, past the blur of the edge
    perimeters, id_areas = np.maximum(np.bincount(piece, minlength=len(areas)), 1), np.bincount(owners, areas)

    def around(values: np.ndarray) -> np.ndarray:
        return np.bincount(piece, values, len(areas)) / perimeters

    gaps, spreads, log_odds = np.zeros((3, len(areas)))
    for plane in colors:
        sums, outside = areas_of(pieces, plane), plane.take(ring, mode="clip").astype(np.float64)
        color = sums / areas
        gaps += (color - around(outside)) ** 2
        spreads += around(outside**2) - around(outside) ** 2

        means = np.bincount(owners, sums) / id_areas
        variances = np.bincount(owners, areas_of(pieces, plane**2)) / id_areas - means**2 + 1
        as_own, as_other = (
            (value - means[ids]) ** 2 / variances[ids] + np.log(variances)[ids]
            for value, ids in ((color, owners), (color[piece], beside))
        )
        log_odds += (around(as_other) - as_own) / 2
    # Small pieces of texture stand out by chance, so they need more.
    needed = np.minimum(np.sqrt(spreads + 1) * (1 + 4 / np.sqrt(areas)), _PLAIN_CONTRAST)
    return (np.sqrt(gaps) > needed) | (log_odds > _TELLING_LOG_ODDS)
