"""Tell superpixels, which may be merged, from classes or instances, and both from a photograph."""

import numpy as np

from regioncli.labels.graph import RegionGraph
from regioncli.labels.pieces import areas_of, find_pieces, group_pairs, heaviest

FEWEST_LABELS = 50

_SCATTERED, _GENTLE = 0.2, 0.15
_SHARE_IN_ONE_PIECE = 0.8
_BACKGROUND_TOUCHES = 0.5
_ALIKE, _ALIKE_SPREADS = 15.0, 3.0
_SHARE_ALIKE = 0.5


def is_picture(pieces: np.ndarray, piece_ids: np.ndarray) -> bool:
    """Whether the ids behave like shades: many, each scattered far and wide, and close to their neighbours in value.

    This finds even a photograph that is mostly a plain backdrop.
    """
    ids, owners = np.unique(piece_ids, return_inverse=True)
    if len(ids) < FEWEST_LABELS or len(piece_ids) < len(ids) / _SCATTERED:
        return False
    areas = areas_of(pieces)
    in_one_piece = areas[heaviest(owners, areas)] / np.bincount(owners, areas)
    steps = np.abs(np.diff(owners))  # pieces are numbered in reading order
    return bool(np.median(in_one_piece) < _SCATTERED and np.median(steps) < _GENTLE * len(ids))


def are_instances(ids: np.ndarray) -> bool:
    """Whether most ids, 0 apart, are one piece each, as classes seldom are."""
    pieces, piece_ids = find_pieces(ids, ids == 0)
    owners, areas = np.unique(piece_ids, return_inverse=True)[1], areas_of(pieces)
    whole = areas[heaviest(owners, areas)] >= _SHARE_IN_ONE_PIECE * np.bincount(owners, areas)
    return bool(whole.mean() >= _SHARE_IN_ONE_PIECE)


def are_superpixels(graph: RegionGraph, owners: np.ndarray) -> bool:
    """Whether the pieces in `graph`, whose ids have the ranks `owners`, show every sign of being superpixels."""
    main_pieces = heaviest(owners, graph.areas)
    if len(main_pieces) < FEWEST_LABELS or not graph.ends.size:
        return False
    in_one_piece = graph.areas[main_pieces].sum() >= _SHARE_IN_ONE_PIECE * graph.areas.sum()
    neighbours, _ = group_pairs(*np.sort(owners[graph.ends], axis=0))
    has_background = np.bincount(neighbours.ravel()).max() > _BACKGROUND_TOUCHES * len(main_pieces)
    between_main_pieces = np.isin(graph.ends, main_pieces).all(axis=0)
    likest = graph.least(np.where(between_main_pieces, graph.contrasts, np.inf), np.inf)[main_pieces]
    alike = likest < np.minimum(_ALIKE, 1 + _ALIKE_SPREADS * graph.spreads[main_pieces])
    return bool(in_one_piece and not has_background and alike.mean() >= _SHARE_ALIKE)
