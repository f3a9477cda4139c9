"""Number the ids of a map from 0, so that they can index arrays."""

import numpy as np


def rank_ids(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending ids and the map of their ranks, in the narrowest unsigned type: `ids[ranks]` is `labels`."""
    flat = labels.ravel()
    # Maps are mostly long runs of one id, and sorting the runs alone is far quicker than sorting the pixels.
    starts = np.flatnonzero(np.append(True, flat[1:] != flat[:-1]))
    ids, ranks = np.unique(flat[starts], return_inverse=True)
    narrow = ranks.astype(np.min_scalar_type(len(ids) - 1))
    return ids, np.repeat(narrow, np.diff(starts, append=flat.size)).reshape(labels.shape)
