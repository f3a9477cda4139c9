"""How well a label map keeps a true segmentation."""

import cv2
import numpy as np

from regioncli.labels.pieces import NEIGHBOURS, group_pairs, heaviest
from regioncli.refining.ranks import rank_ids

BOUNDARY_TOLERANCE = 2


def achievable_accuracy(labels: np.ndarray, truth: np.ndarray, known: np.ndarray | None = None) -> float:
    """ASA: the share of `known` pixels that are right once each label takes the true segment that it most overlaps."""
    given, true = (rank_ids(ids)[1][np.s_[:] if known is None else known].ravel() for ids in (labels, truth))
    if not given.size:
        return 1.0
    pairs, pair_of_pixel = group_pairs(given, true)
    overlaps = np.bincount(pair_of_pixel)
    return float(overlaps[heaviest(pairs[0], overlaps)].sum() / given.size)


def boundary_recall(labels: np.ndarray, truth: np.ndarray, known: np.ndarray | None = None) -> float:
    """The share of true boundary pixels with a boundary of `labels` at most two rows and two columns away."""
    true = _boundaries(truth) if known is None else _boundaries(truth) & known
    near = cv2.dilate(_boundaries(labels).view(np.uint8), np.ones((2 * BOUNDARY_TOLERANCE + 1,) * 2, np.uint8))
    return float(near[true].mean()) if true.any() else 1.0


def _boundaries(labels: np.ndarray) -> np.ndarray:
    """The pixels whose label differs from the one to the right or below."""
    found = np.zeros(labels.shape, bool)
    for one, other in NEIGHBOURS:
        found[one] |= labels[one] != labels[other]
    return found
