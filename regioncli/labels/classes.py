"""Clean a map of classes or instances. No id vanishes, and an id may keep several pieces."""

import numpy as np

from regioncli.labels.pieces import VOID, areas_of, find_contacts, heaviest
from regioncli.labels.vote import LocalVote

_SPECK_SHARE_OF_LARGEST = 0.1
_SPECK_SHARE_OF_IMAGE, _SPECK_AREA = 0.002, 30
_SMALLEST_SPOT = 4
_PLAIN_CONTRAST = 30.0
_VOTES = 2
_T, _TA = 1.0, 4.0


def clean_classes(colors: np.ndarray, pieces: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Return the int32 map of `owners`, the ranks of the pieces' ids, with specks gone and boundaries voted on."""
    areas = areas_of(pieces)
    largest = np.zeros(owners.max() + 1)
    np.maximum.at(largest, owners, areas)
    limit = np.minimum(_SPECK_SHARE_OF_LARGEST * largest[owners], _SPECK_SHARE_OF_IMAGE * pieces.size)
    specks = (areas < np.maximum(limit, _SPECK_AREA)) & ~_stand_out(colors, pieces, areas)
    specks[heaviest(owners, areas)] = False

    vote = LocalVote(colors)
    classes = np.append(owners, VOID).astype(np.int32)[pieces]
    return vote.settle(vote.fill(classes, np.append(specks, False)[pieces]), _VOTES)


def _stand_out(colors: np.ndarray, pieces: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Whether each piece's mean colour lies outside the spread of the colours just around it."""
    first, second = find_contacts(pieces)
    inner, outer = np.concatenate([first, second]), np.concatenate([second, first])
    piece, ring = pieces.take(inner), 2 * outer - inner  # one pixel further out, past the blur of the edge
    counts = np.maximum(np.bincount(piece, minlength=len(areas)), 1)
    gaps, variances = np.zeros((2, len(areas)))
    for plane in colors:
        around = plane.take(ring, mode="clip").astype(np.float64)
        mean = np.bincount(piece, around, len(areas)) / counts
        gaps += (areas_of(pieces, plane) / areas - mean) ** 2
        variances += np.bincount(piece, around**2, len(areas)) / counts - mean**2
    # Small pieces of texture stand out by chance, so they need more.
    needed = np.sqrt(variances + 1) * (_T + _TA / np.sqrt(areas))
    return (np.sqrt(gaps) > np.minimum(needed, _PLAIN_CONTRAST)) & (areas >= _SMALLEST_SPOT)
