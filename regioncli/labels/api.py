"""Clean a label map against its image."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from regioncli.bands import as_bands
from regioncli.errors import InputError
from regioncli.labels.boundaries import settle_boundaries
from regioncli.labels.classes import remove_specks
from regioncli.labels.colors import PerceptualColors, perceptual_colors
from regioncli.labels.graph import RegionGraph
from regioncli.labels.kinds import FEWEST_LABELS, are_superpixels, is_picture
from regioncli.labels.mean_shift import segment_by_mean_shift
from regioncli.labels.merging import merge_rounds, shipped_score
from regioncli.labels.pieces import find_pieces, heaviest, paint
from regioncli.mask_kinds import distinct, interpret
from regioncli.refining.paper import refine_by_kde
from regioncli.refining.ranks import rank_ids
from regioncli.results import MaskResult
from regioncli.settings import choose
from regioncli.settings.labels import METHODS, CleaningSettings

_SHARE_OF_LABELS_LEFT = 0.14


@dataclass(frozen=True)
class Resegmentation(MaskResult):
    """`mask` is the cleaned map, and `start` the one that it was made from. The counts leave the void out.

    `kind` says whether the labels were taken for "regions" or "classes"; it is None for the paper's rule, which
    treats both alike. Regions are counted as 8-connected pieces. Renumbering does not count as changing a pixel.
    """

    start: np.ndarray
    kind: str | None
    labels_before: int
    labels_after: int
    regions_before: int
    regions_after: int
    pixels_changed: int


def resegment_labels(
    image: np.ndarray,
    labels: np.ndarray | None = None,
    *,
    method: str = "adaptive",
    ignore: int | None = None,
    relabel: bool = False,
    **options: Any,
) -> Resegmentation:
    """As `regioncli.resegment_labels`, on an image of (height, width[, bands]) and ids of (height, width)."""
    settings = choose(METHODS, method, options)
    image = as_bands(image)
    if labels is None:
        start, ignore = _at_least_16_bits(segment_by_mean_shift(perceptual_colors(image))), None
    else:
        start = _checked(labels, image)
    void = None if ignore is None else start == ignore
    pieces, piece_ids = find_pieces(start, void)
    if is_picture(pieces, piece_ids):
        raise InputError("it looks like a photograph, not a map of ids; give the image first and its labels second")

    kind = None
    if not isinstance(settings, CleaningSettings):
        cleaned, _ = refine_by_kde(image, start, settings, void)
    elif not len(piece_ids):
        cleaned = start.copy()
    else:
        superpixels = settings.labels_kind == "auto" and (labels is None or settings.regions is not None)
        kind = "regions" if superpixels else settings.labels_kind
        ids, owners = np.unique(piece_ids, return_inverse=True)
        colors = perceptual_colors(image)
        ranks = _merged(colors, pieces, owners, kind, settings.regions)
        kind = "classes" if ranks is None else "regions"
        cleaned = ids[remove_specks(colors, pieces, owners) if ranks is None else ranks]
        if void is not None:
            cleaned[void] = start[void]

    _, ids_left = find_pieces(cleaned, void)
    return Resegmentation(
        renumbered(cleaned, ignore) if relabel or labels is None else cleaned,
        start,
        kind,
        labels_before=_count_distinct(piece_ids),
        labels_after=_count_distinct(ids_left),
        regions_before=len(piece_ids),
        regions_after=len(ids_left),
        pixels_changed=int(np.count_nonzero(cleaned != start)),
    )


def _count_distinct(ids: np.ndarray) -> int:
    return len(distinct(ids)) if len(ids) else 0


def _checked(labels: np.ndarray, image: np.ndarray) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.shape != image.shape[:2] or labels.dtype.kind not in "buif":
        raise InputError(
            f"the labels are {labels.dtype} of shape {labels.shape}; give one id a pixel, of shape {image.shape[:2]}"
        )
    interpret(labels, "ids")  # refuses fractions and photographs
    return labels


def _merged(
    colors: PerceptualColors, pieces: np.ndarray, owners: np.ndarray, kind: str, count: int | None
) -> np.ndarray | None:
    """The map of the ids' ranks after merging, or None if the labels are classes. `owners` has each piece's rank."""
    labels = int(owners.max()) + 1
    if kind == "classes" or (kind == "auto" and labels < FEWEST_LABELS):
        return None
    graph = RegionGraph.build(colors, pieces)
    if kind == "auto" and not are_superpixels(graph, owners):
        return None
    areas = graph.areas.copy()
    rounds = merge_rounds(graph, count or max(1, int(_SHARE_OF_LABELS_LEFT * labels)), shipped_score(), bool(count))
    del graph  # it is the largest thing in memory and shrinks with each round
    region_of_piece = deque((regions for _, regions in rounds), maxlen=1).pop()
    leaders = heaviest(region_of_piece, areas)[region_of_piece]
    regions = settle_boundaries(colors, paint(leaders, pieces))
    return paint(_own_ids(owners, np.bincount(leaders, areas, len(owners))), regions)


def _own_ids(owners: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Where two pieces of one id both lead a region, give the smaller region an id that has fallen vacant."""
    leaders = np.flatnonzero(areas)
    second = np.delete(leaders, heaviest(owners[leaders], areas[leaders]))
    vacant = np.flatnonzero(np.bincount(owners[leaders], minlength=owners.max() + 1) == 0)[: len(second)]
    owners = owners.copy()
    owners[second[: len(vacant)]] = vacant
    return owners


def renumbered(labels: np.ndarray, void: int | None) -> np.ndarray:
    """Number the ids from 1 in ascending order. The void keeps its value, which no other id is given."""
    ids, ranks = rank_ids(labels)
    is_void = ids == void
    numbers = np.cumsum(~is_void)
    if void is not None:
        numbers += 0 < void <= numbers[-1] and numbers >= void
        numbers[is_void] = ids[is_void]
    fits = labels.dtype.kind in "iu" and numbers.max() <= np.iinfo(labels.dtype).max
    return numbers.astype(labels.dtype if fits else np.result_type(labels.dtype, np.min_scalar_type(numbers.max())))[
        ranks
    ]


def _at_least_16_bits(labels: np.ndarray) -> np.ndarray:
    return labels.astype(np.promote_types(np.uint16, np.min_scalar_type(labels.max())))
